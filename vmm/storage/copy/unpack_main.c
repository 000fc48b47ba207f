/* vmm-unpack: the only program on the host that reads a parcel from a guest. */
#include <string.h>
#include <unistd.h>

#include "git_index.h"
#include "jail_child.h"
#include "unpacker.h"

static int ask(enum unpacker_verdict verdict, const char *original, const char *path)
{
	struct unpacker_report request = { .verdict = verdict };
	int answer;

	snprintf(request.target, sizeof(request.target), "%s", original);
	snprintf(request.path, sizeof(request.path), "%s", path);
	jail_write(&request, sizeof(request));
	if (read(JAIL_CONTROL_FD, &answer, sizeof(answer)) != sizeof(answer))
		return -1;
	errno = answer;
	return answer ? -1 : 0;
}

static int ask_to_remove(const char *path)
{
	return ask(UNPACKER_REMOVE, "", path);
}

static int ask_to_link(const char *original, const char *path)
{
	return ask(UNPACKER_LINK, original, path);
}

static void report_failure(const struct error *why, bool is_over_limit)
{
	const struct unpacker_report report = {
		.verdict = is_over_limit ? UNPACKER_ENTRY_TOO_LARGE : UNPACKER_ENTRY_FAILED,
		.err = *why,
	};

	jail_write(&report, sizeof(report));
}

/* Any file may become an index, by its name at the destination or by a hard link. */
static void check_as_index(const struct parcel *parcel, const struct stat *file, const void *data,
			   size_t size)
{
	static struct git_index indexes[2];
	static bool is_in_file;

	(void)file;
	for (size_t i = 0; i < ARRAY_LEN(indexes); i++) {
		if (!is_in_file)
			git_index_begin(&indexes[i], i ? GIT_SHA256_BYTES : GIT_SHA1_BYTES);
		if (size)
			git_index_add(&indexes[i], data, size);
		else if (git_index_is_safe(&indexes[i]) && parcel_inner_path(parcel))
			ask(i ? UNPACKER_SHA256_INDEX : UNPACKER_SHA1_INDEX, "",
			    parcel_inner_path(parcel));
	}
	is_in_file = size;
}

static enum unpacker_verdict unpack(struct parcel *parcel, const struct unpacker_order *order,
				    int directory, struct unpacker_report *report)
{
	int kind = parcel_peek(parcel, &report->err);
	bool follows = kind == PARCEL_LINK && order->follows_link;

	report->is_tree = kind == PARCEL_DIRECTORY;
	if (kind >= 0 &&
	    (follows ? parcel_read_link(parcel, report->target, &report->err)
		     : parcel_unpack(parcel, directory, STAGING_TOP, &report->err)) == 0)
		return follows ? UNPACKER_FOUND_LINK : UNPACKER_DONE;
	return parcel->broken	      ? UNPACKER_CUT_SHORT
	       : parcel->is_too_large ? UNPACKER_TOO_LARGE
	       : parcel->refused      ? UNPACKER_REFUSED
				      : UNPACKER_FAILED;
}

int main(void)
{
	static const struct parcel_broker broker = { ask_to_remove, ask_to_link, report_failure };
	static struct parcel parcel; /* with a value, its buffer would be in the file */
	static struct unpacker_order order;
	static const char *exclude[sizeof(order.exclude) / 2];
	struct unpacker_report report = { .verdict = UNPACKER_FAILED };
	int fds[2];

	jail_begin(&order, sizeof(order), fds, ARRAY_LEN(fds));
	const char *pattern = order.exclude;
	for (size_t i = 0; i < order.exclude_count; i++, pattern += strlen(pattern) + 1)
		exclude[i] = pattern;
	parcel.fd = fds[0];
	parcel.broker = &broker;
	parcel.observe = check_as_index;
	parcel.exclude = exclude;
	parcel.limit_bytes = order.limit_bytes;
	parcel.block_bytes = order.block_bytes;
	parcel.umask = umask(0);
	parcel_name_top(&parcel, order.source);
	unpacker_enter_jail(&order, fds[1]);
	report.verdict = unpack(&parcel, &order, fds[1], &report);
	report.tally = parcel.tally;
	jail_write(&report, sizeof(report));
	_exit(EXIT_SUCCESS);
}
