/*
 * The agent's parameters: the kernel's command line, and the words of the supervisor's setup file.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"
#include "wire.h"

#define COMMAND_LINE_BYTES 4096

/* Each word ends with a NUL, and an empty one ends them all. */
static char words[COMMAND_LINE_BYTES + WIRE_SETUP_MAX_BYTES];

int parameters_read(struct error *err)
{
	char line[COMMAND_LINE_BYTES - 1], *out = words;
	bool quoted = false;
	AUTO_CLOSE int setup = open("/" WIRE_SETUP_FILE, O_RDONLY | O_CLOEXEC);
	ssize_t size = read(setup, words, WIRE_SETUP_MAX_BYTES);

	out += size > 0 ? size : 0;
	if (file_read_text("/proc/cmdline", line, sizeof(line)) < 0)
		return fail_errno(err, "cannot read /proc/cmdline");
	for (const char *in = line; *in; in++) {
		if (*in == '"')
			quoted = !quoted;
		else if (quoted || !strchr(" \t\n", *in))
			*out++ = *in;
		else if (out > words && out[-1])
			out++;
	}
	return 0;
}

const char *parameter(const char *name)
{
	const char *value = NULL;

	/* What follows "--" is for init. */
	for (const char *word = words; *word && strcmp(word, "--") != 0; word += strlen(word) + 1) {
		const char *rest = text_after(word, name);

		if (rest && *rest == '=')
			value = rest + 1;
	}
	return value;
}
