#include "collector.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "evidence.h"
#include "fd.h"
#include "mentions.h"
#include "text.h"
#include "tree.h"

/* A copy out of the guest may have put anything under this name. */
static int make_file(const struct evidence_request *evidence, const char *name, struct error *err)
{
	tree_remove(evidence->fds.directory, name);
	int fd = openat(evidence->fds.directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			0666);

	return fd < 0 ? fail_errno(err, "cannot make %s", name) : fd;
}

static int copy_log(const struct evidence_request *evidence, struct error *err)
{
	const struct record run = { .id = evidence->id, .config.name = evidence->name };
	AUTO_CLOSE int log = record_open_log(&run, O_RDONLY, err);
	AUTO_CLOSE int copy = log < 0 ? -1 : make_file(evidence, EVIDENCE_LOG, err);
	ssize_t size;

	if (copy < 0)
		return -1;
	while ((size = sendfile(copy, log, NULL, GIB)) > 0)
		continue;
	return size < 0 ? fail_errno(err, "cannot write " EVIDENCE_LOG) : 0;
}

static int copy_key(const struct evidence_request *evidence, struct error *err)
{
	char key[AUDIT_KEY_BYTES];
	AUTO_CLOSE int file =
		audit_read_key(key, err) < 0 ? -1 : make_file(evidence, EVIDENCE_KEY, err);

	if (file < 0)
		return -1;
	return dprintf(file, "%s\n", key) < 0 ? fail_errno(err, "cannot write " EVIDENCE_KEY) : 0;
}

/* Returns whether the diff is whole. A partial one is kept if the guest has caused that. */
static bool write_diff(const struct evidence_request *evidence, struct vmm_diff diff,
		       const char *name, enum vmm_diff_format format, struct error *why)
{
	AUTO_CLOSE int file = make_file(evidence, name, why);

	diff.format = format;
	diff.limit_bytes = format == VMM_DIFF_JSON_PATCH ? REPORT_MAX_DIFF_BYTES : 0;
	if (file >= 0 && diff_write(&diff, evidence->fds.draft, file, why) == 0)
		return true;
	if (why->code != VMM_ERROR_GUEST || lseek(file, 0, SEEK_END) == 0)
		unlinkat(evidence->fds.directory, name, 0);
	return false;
}

/* The second diff repeats most warnings of the first. */
static void warn_once(void *context, const char *message)
{
	static char given[16 * KIB];

	(void)context;
	if (strstr(given, message))
		return;
	text_append(given, sizeof(given), "%s\n", message);
	reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0, "%s", message);
}

static int collect(const struct evidence_request *evidence, struct error *err)
{
	const struct vmm_diff diff = { .jail = evidence->jail,
				       .verbatim = evidence->verbatim,
				       .warn = warn_once };
	struct error why = { 0 }, later, reason;

	if (copy_log(evidence, err) < 0 || copy_key(evidence, err) < 0)
		return -1;
	/* A guest that spoils its diff must not cost the run the rest of its evidence. */
	bool is_whole = write_diff(evidence, diff, EVIDENCE_DIFF, VMM_DIFF_JSON_PATCH, &why);
	is_whole &= write_diff(evidence, diff, EVIDENCE_PATCH, VMM_DIFF_PATCH,
			       is_whole ? &why : &later);
	mentions_unquote(reason.text, sizeof(reason.text), why.text);
	AUTO_CLOSE int page = make_file(evidence, EVIDENCE_REPORT, err);
	if (page < 0 || report_from_evidence(evidence->fds.directory, reason.text, page, err) < 0)
		return -1;
	if (!is_whole)
		*err = why;
	return is_whole ? 0 : -1;
}

int collector_run(const struct evidence_request *request, struct error *err)
{
	struct pollfd supervisor = { .fd = request->fds.supervisor, .events = POLLIN };
	AUTO_CLOSE int store = home_open(HOME_SNAPSHOTS, err);
	struct control control;
	int result = MIN(store, 0);

	/* The only message is CONTROL_KILL. A caller that hangs up or dies sends none. */
	if (result == 0 && read(HELPER_CLIENT_FD, &control, sizeof(control)) <= 0) {
		TEMP_FAILURE_RETRY(poll(&supervisor, 1, -1));
		result = collect(request, err);
	}
	tree_remove(store, request->draft);
	return result < 0 ? fail_within(err, "the evidence is incomplete: ") : 0;
}
