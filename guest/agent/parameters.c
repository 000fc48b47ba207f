/* The agent's parameters: the kernel's command line, and the supervisor's setup (wire.h). */
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"

#define COMMAND_LINE_BYTES 4096

/* Each word ends with a NUL, and an empty one ends them all. */
static char words[COMMAND_LINE_BYTES];
static struct iovec parts[WIRE_PART_COUNT];

int parameters_read_command_line(struct error *err)
{
	char line[COMMAND_LINE_BYTES - 1], *out = words;
	bool quoted = false;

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

static int read_exactly(int fd, void *data, size_t size)
{
	for (ssize_t got; size; data = (char *)data + got, size -= (size_t)got) {
		errno = ENODATA;
		if ((got = read(fd, data, size)) <= 0)
			return -1;
	}
	return 0;
}

int parameters_read_setup(int fd, struct wire_setup *setup, struct error *err)
{
	if (read_exactly(fd, setup, sizeof(*setup)) < 0)
		return fail_errno(err, "cannot read the setup");
	for (int i = 0; i < WIRE_PART_COUNT; i++) {
		struct iovec *part = &parts[i];

		part->iov_len = setup->part_bytes[i];
		if (part->iov_len && (!(part->iov_base = calloc(1, part->iov_len + 1)) ||
				      read_exactly(fd, part->iov_base, part->iov_len) < 0))
			return fail_errno(err, "cannot read the setup");
	}
	return 0;
}

struct iovec parameters_part(enum wire_setup_part part)
{
	return parts[part];
}

static const char *find_last(const char *word, const char *name)
{
	const char *value = NULL;

	/* What follows "--" is for init. */
	for (; word && *word && strcmp(word, "--") != 0; word += strlen(word) + 1) {
		const char *rest = text_after(word, name);

		if (rest && *rest == '=')
			value = rest + 1;
	}
	return value;
}

const char *parameter(const char *name)
{
	return find_last(words, name) ?: find_last(parts[WIRE_PART_WORDS].iov_base, name);
}
