/*
 * vmm-diff: opens the two disks of a diff, and writes what the jailed vmm-compare finds in them. It
 * reads nothing of the disks itself.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector.h"
#include "comparison.h"
#include "confine.h"
#include "extraction.h"
#include "fd.h"
#include "helper.h"
#include "merge.h"
#include "reply.h"
#include "tree.h"

#define UNCLEAN                                                                                 \
	" was unclean: the guest did not flush it, so its journal was replayed on a copy, and " \
	"its last writes may be missing"

static int compare(struct comparison *comparison, struct output *output, struct error *err)
{
	if (comparison_begin(comparison, output, output->diff->format, -1, err) < 0)
		return -1;
	int result = comparison_follow(comparison, output, err);
	jail_end(&comparison->jail);
	return result;
}

/* A second comparer sends an archive, which is extracted like one from a guest. */
static int unpack(struct output *output, struct extraction *extraction, struct error *err)
{
	struct unpacker_config config = { .is_plain = true, .source = "/" };
	struct unpack_result unpacked;
	struct comparison comparison;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot make a pipe");
	AUTO_CLOSE int stream = ends[0];
	int result = comparison_begin(&comparison, output, COMPARER_EXPORT, ends[1], err);
	close(ends[1]);
	if (result < 0)
		return -1;
	extraction_unpack(extraction, &config, stream, comparison.deadline_ns, &unpacked);
	if (unpacked.outcome == UNPACK_DONE || unpacked.outcome == UNPACK_CUT_SHORT)
		result = comparison_follow(&comparison, output, err);
	jail_end(&comparison.jail);
	if (result == 0 && unpacked.outcome != UNPACK_DONE)
		return fail_as(err,
			       unpacked.outcome == UNPACK_FAILED ? VMM_ERROR_HOST : VMM_ERROR_GUEST,
			       "%s", unpacked.text);
	return result;
}

static void warn(void *output, const char *text)
{
	output_warn(output, false, "%s", text);
}

static int export(struct output *output, const struct archive_place *place, struct error *err)
{
	struct extraction extraction = { place,
					 "/",
					 .is_verbatim = output->diff->verbatim,
					 .is_strict = output->sides->config.strict,
					 .limit_bytes = output->sides->options.limit_bytes,
					 .omissions = { .warn = warn, .context = output } };
	struct inventory_summary unused;

	helper_hold_signals(SIG_BLOCK);
	bool has_failed = extraction_begin(&extraction, err) < 0 ||
			  unpack(output, &extraction, err) < 0 ||
			  extraction_check(&extraction, NULL, NULL, &unused, err) < 0 ||
			  merge(extraction.staging.fd, place, &extraction.omissions, err) < 0;
	int result = has_failed ? fail_within(err, "nothing was exported: ")
				: omissions_conclude(&extraction.omissions, err);
	extraction_end(&extraction);
	helper_hold_signals(SIG_UNBLOCK);
	return result;
}

static int locate_export(const char *path, struct archive_place *place, struct error *err)
{
	struct stat status;
	int result = stat(path, &status) == 0 && !S_ISDIR(status.st_mode)
			     ? fail(err, "cannot export to %s, which is not a directory", path)
		     : tree_make_parents(path, ACCESSPERMS) < 0
			     ? fail_errno(err, "cannot export to %s", path)
			     : archive_locate_safely("/", path, place, err);

	err->code = VMM_ERROR_INVALID;
	return result;
}

/* The comparer warns of volumes, as only it can tell whether the paths lead to them. */
static void warn_of_what_is_missing(struct output *output)
{
	const struct checkpoint *checkpoints = output->sides->checkpoints;
	const struct vmm_config *config = &checkpoints[AFTER].record.config;

	if (checkpoints[BEFORE].unflushed)
		output_warn(output, false, "the disk of %s" UNCLEAN, output->diff->since);
	if (checkpoints[AFTER].unflushed)
		output_warn(output, false, "the disk" UNCLEAN);
	if (config_has_writable(checkpoints[AFTER].disks ?: config->disks))
		output_warn(output, false, "what was written to a `--disk` is not in the diff");
	if (config->read_only && !output->diff->paths)
		output_warn(output, false,
			    "the root is read-only, and what was written to /tmp and /run, which "
			    "are in memory, is not in the diff");
}

static int work(const struct diff_request *request, struct error *err)
{
	static struct sides sides;
	static struct output output;
	const struct vmm_diff *diff = &request->diff;
	struct comparison comparison;
	struct archive_place place;
	struct error later;

	if (sides_open(&sides, request, err) < 0 ||
	    (diff->export_directory && locate_export(diff->export_directory, &place, err) < 0) ||
	    output_open(&output, request, &sides, err) < 0)
		return -1;
	warn_of_what_is_missing(&output);
	if (compare(&comparison, &output, err) < 0)
		return -1;
	int result = diff->export_directory ? export(&output, &place, err) : 0;
	if (output_close(&output, &comparison.summary, result < 0 ? &later : err) < 0 || result < 0)
		return -1;
	if (output.bad_paths.text[0]) {
		*err = output.bad_paths;
		return -1;
	}
	return output.is_partial ? fail_as(err, VMM_ERROR_GUEST, "the diff is partial") : 0;
}

int main(void)
{
	struct request request = helper_begin(diff_request_types);
	struct error err;

	vmm_set_names(NULL); /* Our caller chooses the names in the messages that we pass on. */
	confine(CONFINE_PARENT);
	if (request.type == &evidence_request_type) {
		reply_result(HELPER_CLIENT_FD, collector_run(request.body, &err), &err);
	} else {
		helper_follow_caller(NULL);
		reply_result(HELPER_CLIENT_FD, work(request.body, &err), &err);
	}
	return EXIT_SUCCESS;
}
