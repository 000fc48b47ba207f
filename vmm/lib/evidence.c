#include "evidence.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"
#include "tree.h"

static int open_directory(const char *path, struct error *err)
{
	if (tree_make_parents(path, ACCESSPERMS) < 0 ||
	    (mkdir(path, S_IRWXU) < 0 && errno != EEXIST))
		return fail_errno(err, "cannot make the directory %s for the evidence", path);
	AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *listing = directory < 0 ? NULL : tree_list(directory, ".");
	if (!listing || faccessat(directory, ".", W_OK, AT_EACCESS) < 0)
		return fail_errno(err, "cannot use the directory %s for the evidence", path);
	return tree_next(listing)
		       ? fail_as(err, VMM_ERROR_EXISTS,
				 "the directory %s is not empty; give `--evidence` a new one", path)
		       : fd_take(&directory);
}

int evidence_open(struct evidence *evidence, struct run_request *run, struct error *err)
{
	const struct vmm_config *config = run ? &run->config : &(struct vmm_config){ 0 };

	*evidence = (struct evidence){ -1,
				       { -1, -1, "" },
				       { .jail = config->jail,
					 .verbatim = config->copy_verbatim,
					 .warn = config->warn,
					 .warn_context = config->warn_context } };
	if (!config->evidence)
		return 0;
	evidence->directory = open_directory(config->evidence, err);
	run->evidence_draft = evidence->disk.hidden;
	return evidence->directory < 0 ? -1 : snapshot_begin_draft(&evidence->disk, NULL, err);
}

/* A copy out of the guest may have put anything under this name. */
static int make_file(const struct evidence *evidence, const char *name, struct error *err)
{
	tree_remove(evidence->directory, name);
	int fd = openat(evidence->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	return fd < 0 ? fail_errno(err, "cannot make %s", name) : fd;
}

static int copy_log(const struct evidence *evidence, const struct record *run, struct error *err)
{
	AUTO_CLOSE int log = record_open_log(run, O_RDONLY, err);
	AUTO_CLOSE int copy = log < 0 ? -1 : make_file(evidence, EVIDENCE_LOG, err);
	ssize_t size;

	if (copy < 0)
		return -1;
	while ((size = sendfile(copy, log, NULL, GIB)) > 0)
		continue;
	return size < 0 ? fail_errno(err, "cannot write " EVIDENCE_LOG) : 0;
}

static int copy_key(const struct evidence *evidence, struct error *err)
{
	char key[AUDIT_KEY_BYTES];
	AUTO_CLOSE int file =
		audit_read_key(key, err) < 0 ? -1 : make_file(evidence, EVIDENCE_KEY, err);

	if (file < 0)
		return -1;
	return dprintf(file, "%s\n", key) < 0 ? fail_errno(err, "cannot write " EVIDENCE_KEY) : 0;
}

/* A guest must not be able to cost its run the rest of the evidence. True if it is whole. */
static bool write_diff(const struct evidence *evidence, struct vmm_diff diff, const char *name,
		       enum vmm_diff_format format, struct error *why)
{
	AUTO_CLOSE int file = make_file(evidence, name, why);

	diff.format = format;
	diff.limit_bytes = format == VMM_DIFF_JSON_PATCH ? REPORT_MAX_DIFF_BYTES : 0;
	if (file >= 0 && diff_write(&diff, evidence->disk.fd, file, why) == 0)
		return true;
	if (why->code != VMM_ERROR_GUEST || lseek(file, 0, SEEK_END) == 0)
		unlinkat(evidence->directory, name, 0);
	return false;
}

/* Most of the second diff's warnings are also the first's. */
struct warnings {
	struct api_listener listener;
	char given[16 * KIB];
};

static void warn_once(void *context, const char *message)
{
	struct warnings *warnings = context;

	if (strstr(warnings->given, message) || !warnings->listener.warn)
		return;
	text_append(warnings->given, sizeof(warnings->given), "%s\n", message);
	warnings->listener.warn(warnings->listener.context, message);
}

int evidence_collect(struct evidence *evidence, const struct record *run, struct error *err)
{
	struct warnings warnings = { { evidence->diff.warn, evidence->diff.warn_context }, "" };
	struct vmm_diff diff = evidence->diff;
	struct error why, later;

	if (copy_log(evidence, run, err) < 0 || copy_key(evidence, err) < 0)
		return fail_within(err, "the evidence is incomplete: ");
	diff.warn = warn_once;
	diff.warn_context = &warnings;
	bool is_whole = write_diff(evidence, diff, EVIDENCE_DIFF, VMM_DIFF_JSON_PATCH, &why);
	is_whole &= write_diff(evidence, diff, EVIDENCE_PATCH, VMM_DIFF_PATCH,
			       is_whole ? &why : &later);
	AUTO_CLOSE int page = make_file(evidence, EVIDENCE_REPORT, err);
	if (page >= 0 && report_from_evidence(evidence->directory, why.text, page, err) == 0) {
		if (is_whole)
			return 0;
		*err = why;
	}
	return fail_within(err, "the evidence is incomplete: ");
}

void evidence_close(struct evidence *evidence)
{
	snapshot_end_draft(&evidence->disk);
	fd_close(&evidence->directory);
}
