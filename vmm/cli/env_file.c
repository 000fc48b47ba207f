#include "env_file.h"

#include <ctype.h>
#include <string.h>

#include "document.h"
#include "text.h"
#include "text_file.h"

#define MAX_LINES 16384

/* The errors quote nothing, because a line that is not understood may be part of a secret. */
static int read_line(const char *line, const char *const **variables, struct error *err)
{
	line += strspn(line, " \t");
	if (!*line || *line == '#')
		return 0;
	if (*line == '=')
		return fail(err, "there is no name before the =");
	for (const char *letter = line; *letter && *letter != '='; letter++)
		if (!isgraph((unsigned char)*letter))
			return fail(err, "a name has a space or a character that is not ASCII; "
					 "write NAME=VALUE on one line, with no 'export'");
	return text_list_append(variables, line, err);
}

int env_file_read(const char *path, const char *const **variables, struct error *err)
{
	/* The list will point into it. */
	char *line = text_file_read(path, DOCUMENT_MAX_BYTES, err);

	if (!line)
		return -1;
	for (size_t number = 1; *line; number++) {
		char *end = line + strcspn(line, "\r\n");
		char *next = end + (text_after(end, "\r\n") ? 2 : *end != '\0');

		*end = '\0';
		if (number > MAX_LINES)
			return fail(err, "%s has too many lines; the limit is %d", path, MAX_LINES);
		if (read_line(line, variables, err) < 0)
			return fail_within(err, "%s, line %zu: ", path, number);
		line = next;
	}
	return 0;
}
