#include "comparison.h"

#include <string.h>

#include "clock.h"
#include "comparer_reader.h"
#include "fd.h"
#include "home.h"

#define USUAL_TIMEOUT_MS (600 * MS_PER_S)

static const struct jail_program comparer = { "vmm-compare", "the comparer",
					      .max_message_bytes = sizeof(struct comparer_message),
					      .min_message_bytes =
						      offsetof(struct comparer_message, text) };

static int write_options(struct comparer_options options, uint64_t format, struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	options.format = format;
	if (fields_write(comparer_options_fields, &options, &text, &size, err) < 0)
		return -1;
	int fd = fd_holding(text, size);
	return fd < 0 ? fail_errno(err, "cannot make a file in memory") : fd;
}

int comparison_begin(struct comparison *comparison, const struct output *output, uint64_t format,
		     int stream, struct error *err)
{
	const struct sides *sides = output->sides;
	AUTO_CLOSE int options = write_options(sides->options, format, err);
	int fds[COMPARER_MAX_FDS] = { options };

	memcpy(fds + 1, sides->fds, sides->fd_count * sizeof(*fds));
	fds[1 + sides->fd_count] = stream;
	if (options < 0 || jail_start(&comparison->jail, &comparer, err) < 0)
		return -1;
	comparison->deadline_ns = clock_after_ms(output->diff->timeout_ms ?: USUAL_TIMEOUT_MS);
	comparison->summary =
		(struct comparer_summary){ true, COMPARER_UNCOUNTED, COMPARER_UNCOUNTED };
	if (jail_configure(&comparison->jail, sides->config.strict, &sides->config,
			   sizeof(sides->config), fds, sides->fd_count + 2, err) == 0)
		return 0;
	jail_end(&comparison->jail);
	return -1;
}

/* Returns 1 if there is more to come. A failure with VMM_ERROR_GUEST is the disk's fault. */
static int receive(struct comparison *comparison, struct output *output, struct error *err)
{
	static struct comparer_message message;
	struct jail *jail = &comparison->jail;
	enum jail_event event = jail_wait(jail, comparison->deadline_ns, -1, &message, err);
	size_t size = jail->message_bytes - offsetof(struct comparer_message, text);
	char warning[JAIL_WARNING_BYTES];

	if (event == JAIL_NOTHING)
		return fail_as(err, VMM_ERROR_GUEST,
			       "the comparison has passed its time limit; see `--timeout`");
	if (event < 0) {
		err->code = jail->is_sealed	   ? VMM_ERROR_GUEST
			    : event == JAIL_FAILED ? VMM_ERROR_HOST
						   : VMM_ERROR_INTERNAL;
		return -1;
	}
	if (event == JAIL_SEALED) {
		if (jail_format_warning(jail->layers, warning, home_is_first_time))
			output_warn(output, false, "%s", warning);
		return 1;
	}
	/* A slow reader of the diff, such as a pager, costs the comparer none of its time. */
	uint64_t start_ns = clock_now_ns();
	int result = comparer_read(output, &message, size, &comparison->summary, err);
	comparison->deadline_ns +=
		MIN(clock_now_ns() - start_ns, CLOCK_NEVER - comparison->deadline_ns);
	return result;
}

int comparison_follow(struct comparison *comparison, struct output *output, struct error *err)
{
	int result;

	while ((result = receive(comparison, output, err)) > 0)
		continue;
	if (result < 0 && err->code != VMM_ERROR_GUEST)
		return -1;
	if (result < 0)
		output_warn(output, true, "%s", err->text);
	return 0;
}
