/* Finds the log and the diff for a report. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evidence.h"
#include "fd.h"
#include "text.h"

#define MAX_KEY_BYTES KIB

static int open_regular(int directory, const char *name)
{
	AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(status.st_mode) ? fd_take(&fd) : -1;
}

int report_from_evidence(int directory, const char *excuse, int output, struct error *err)
{
	AUTO_CLOSE int log = open_regular(directory, EVIDENCE_LOG);
	size_t size;

	if (log < 0)
		return fail_errno(err, "cannot read " EVIDENCE_LOG);
	AUTO_CLOSE int diff = open_regular(directory, EVIDENCE_DIFF);
	AUTO_CLOSE int key_file = open_regular(directory, EVIDENCE_KEY);
	AUTO_FREE char *key = key_file < 0 ? NULL : fd_read_all(key_file, MAX_KEY_BYTES, &size);
	return audit_write_report(log, diff, key,
				  diff >= 0 ? NULL : excuse ?: "the directory has no " EVIDENCE_DIFF,
				  output, err);
}

/* Returns a file with the diff, or -1. A partial diff is kept, since it says so itself. */
static int make_diff(const char *name, struct api_listener listener, struct vmm_error *error)
{
	const struct vmm_diff diff = { sizeof(diff), .format = VMM_DIFF_JSON_PATCH,
				       .limit_bytes = REPORT_MAX_DIFF_BYTES };
	AUTO_CLOSE int file = memfd_create("diff", MFD_CLOEXEC);
	struct vmm_sandbox *sandbox;
	int result = vmm_open(name, listener.warn, listener.context, &sandbox, error);

	if (result == 0)
		result = vmm_diff(sandbox, &diff, file, error);
	vmm_close(sandbox);
	return result == 0 || (error->code == VMM_ERROR_GUEST && lseek(file, 0, SEEK_END) > 0)
		       ? fd_take(&file)
		       : -1;
}

static int report_on_sandbox(const char *name, struct api_listener listener, int output,
			     struct error *err)
{
	AUTO_CLOSE int log = logs_open(name, err);
	struct vmm_error why;

	if (log < 0)
		return -1;
	AUTO_CLOSE int diff = make_diff(name, listener, &why);
	if (diff < 0 && why.code == VMM_ERROR_NOT_FOUND)
		strcpy(why.message, "the sandbox has been removed, and its disk with it");
	else if (diff < 0 && listener.warn)
		listener.warn(listener.context, why.message);
	return audit_write_report(log, diff, NULL, diff < 0 ? why.message : NULL, output, err);
}

static int report_on_directory(const char *path, int output, struct error *err)
{
	AUTO_CLOSE int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return fail_errno(err, "cannot open the directory %s", path);
	return report_from_evidence(directory, NULL, output, err) < 0
		       ? fail_within(err, "cannot report on %s: ", path)
		       : 0;
}

int vmm_report(const char *name, int fd, vmm_warn_fn *warn, void *warn_context,
	       struct vmm_error *error)
{
	const struct api_listener listener = { warn, warn_context };
	struct error err;

	return api_result(name && strchr(name, '/') ? report_on_directory(name, fd, &err)
						    : report_on_sandbox(name, listener, fd, &err),
			  &err, error);
}
