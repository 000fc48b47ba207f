#include "hosts.h"

#include <limits.h>
#include <string.h>

#include "root_setup.h"
#include "text_stream.h"

#define BLANKS " \t\r"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define OUR_LINE_START "127.0.0.1 "
#define OUR_LINE_END " # From vmm\n"

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

/* Whether NAME is among the words that follow the address and come before any comment. */
static bool line_has(const char *line, const char *name)
{
	for (bool is_address = true;; is_address = false) {
		line += strspn(line, BLANKS);
		size_t size = strcspn(line, BLANKS "#\n");
		if (!size)
			return false;
		if (!is_address && size == strlen(name) && strncasecmp(line, name, size) == 0)
			return true;
		line += size;
	}
}

static bool text_has(const char *text, const char *name)
{
	while (*text && !line_has(text, name))
		text = next_line(text);
	return *text;
}

static bool is_our_line(const char *line)
{
	if (strncmp(line, OUR_LINE_START, strlen(OUR_LINE_START)) != 0)
		return false;
	line += strlen(OUR_LINE_START);
	line += strspn(line, NAME_CHARACTERS);
	return strncmp(line, OUR_LINE_END, strlen(OUR_LINE_END)) == 0;
}

static bool is_name(const char *name)
{
	return name && *name && strlen(name) <= HOST_NAME_MAX &&
	       !name[strspn(name, NAME_CHARACTERS)];
}

char *hosts_complete(const char *old, const char *hostname, const char *init_hostname)
{
	const char *const names[] = { "localhost", ROOT_SETUP_HOSTNAME, hostname, init_hostname };
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *out = text_stream_open(&text, &size);

	if (!out)
		return NULL;
	for (const char *line = *old ? old : ROOT_SETUP_HOSTS_TEXT; *line; line = next_line(line)) {
		bool is_kept = !is_our_line(line);

		FOR_EACH (name, names)
			is_kept = is_kept || (is_name(*name) && line_has(line, *name));
		if (is_kept)
			fwrite(line, 1, (size_t)(next_line(line) - line), out);
	}
	FOR_EACH (name, names)
		if (is_name(*name) && !text_has(text, *name))
			fprintf(out, "%s" OUR_LINE_START "%s" OUR_LINE_END,
				size && text[size - 1] != '\n' ? "\n" : "", *name);
	return ferror(out) ? NULL : strdup(text);
}

const char *hosts_parse_hostname(char *text)
{
	while (*(text += strspn(text, BLANKS "\n")) == '#')
		text = strchrnul(text, '\n');
	text[strcspn(text, BLANKS "\n")] = '\0';
	return text;
}
