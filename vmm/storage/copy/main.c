/*
 * vmm-copy: the host's end of one copy. It is a client of the sandbox like any other, and is a
 * process of its own because it must start a jail, and clean up after a caller that has died.
 */
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api.h"
#include "clock.h"
#include "confine.h"
#include "copy_log.h"
#include "exclude.h"
#include "extraction.h"
#include "fd.h"
#include "helper.h"
#include "merge.h"
#include "reply.h"
#include "text.h"

#define DEFAULT_LIMIT_BYTES (4 * GIB)
#define GRACE_MS 10000 /* How long to wait past the time limit, at which the stream ends. */
#define MAX_LINKS 40   /* as in Linux */

static struct inventory inventory = { INVENTORY_MAX_HOLE_BYTES, .list_file = copy_log_add_file };

static void warn(void *context, const char *message)
{
	(void)context;
	reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0, "%s", message);
}

static void warn_of_left_out(const struct archive_tally *tally)
{
	if (tally->left_out)
		reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0,
			   "devices, FIFOs and sockets are not copied: %lu left out, first %s",
			   tally->left_out, tally->first_left_out);
}

/* Returns the one stream that the copy uses. */
static int begin(const struct request_type *direction, struct copy_request *request,
		 struct vmm_task **task, struct error *err)
{
	int wanted = direction == &copy_in_request_type ? STDIN_FILENO : STDOUT_FILENO;

	if (task_begin((struct request){ direction, .body = request },
		       (struct api_listener){ warn, NULL }, task, err) < 0)
		return -1;
	for (int stream = 0; stream < 3; stream++)
		if (stream != wanted)
			close(vmm_task_take_stream(*task, stream));
	return vmm_task_take_stream(*task, wanted);
}

/* Leaves ERR unchanged if the guest's end of the copy has succeeded. */
static int await_guest(struct vmm_task *task, struct error *err)
{
	struct vmm_result result = { .size = sizeof(result) };
	struct vmm_error error;

	if (vmm_task_wait(task, &result, &error) < 0)
		return api_fail(err, &error);
	if (result.timed_out)
		return fail_as(err, VMM_ERROR_TIMEOUT, "the copy was ended: %s", result.reason);
	if (result.status && result.reason[0])
		return fail_as(err, VMM_ERROR_INVALID, "%s", result.reason);
	return result.status
		       ? fail_as(err, VMM_ERROR_GUEST,
				 "the guest's end of the copy exited with status %d", result.status)
		       : 0;
}

static void hash_piece(const struct archive_stream *archive, const struct stat *file,
		       const void *data, size_t size)
{
	inventory_add(&inventory, archive->path, file, data, size);
}

static int copy_in(struct copy_request *request, struct error *err)
{
	static struct archive_stream archive;
	const char *source = request->copy.source;
	struct vmm_task *task;
	struct inventory_summary summary;
	struct error guests;
	struct stat status;

	if (lstat(source, &status) < 0) {
		error_set(err, errno, "cannot read %s", source);
		err->code = VMM_ERROR_INVALID;
		return -1;
	}
	archive.fd = begin(&copy_in_request_type, request, &task, err);
	if (archive.fd < 0)
		return -1;
	archive.exclude = request->copy.exclude;
	archive.is_plain = strcmp(task_start_text(task), REPLY_KEEPS_HOLES) != 0;
	archive.observe = hash_piece;
	int result = archive_pack(&archive, source, err);
	/* What has been sent is in the guest, even if the rest has failed. */
	struct error *log_err = result < 0 ? &guests : err;
	if (inventory_sum_up(&inventory, &summary, log_err) < 0 ||
	    copy_log_send(request, vmm_task_id(task), &summary, log_err) < 0)
		result = -1;
	fd_close(&archive.fd);
	if (await_guest(task, &guests) < 0 && (result == 0 || archive.broken)) {
		if (failures_check(&archive.failures, err) < 0)
			warn(NULL, err->text);
		*err = guests;
		return -1;
	}
	warn_of_left_out(&archive.tally);
	return result < 0 ? -1 : failures_check(&archive.failures, err);
}

/* One request to the guest for what is at the source. */
struct attempt {
	struct copy_request request;
	struct unpacker_config config;
	struct vmm_task *task;
	struct unpack_result unpacked;
};

static int refuse(const struct unpack_result *unpacked, struct error *err)
{
	bool is_ours = unpacked->outcome == UNPACK_FAILED;

	return fail_as(err, is_ours ? VMM_ERROR_HOST : VMM_ERROR_GUEST, "%s", unpacked->text);
}

static int receive(struct attempt *attempt, struct extraction *extraction, struct error *err)
{
	const struct vmm_copy *copy = &attempt->request.copy;
	uint64_t timeout_ms =
		copy->timeout_ms ? MAX(copy->timeout_ms + GRACE_MS, copy->timeout_ms) : UINT64_MAX;

	if (attempt->task)
		vmm_task_free(attempt->task);
	attempt->task = NULL;
	/* A caller who leaves while the guest is being woken should not have to wait for it. */
	helper_hold_signals(SIG_UNBLOCK);
	AUTO_CLOSE int stream =
		begin(&copy_out_request_type, &attempt->request, &attempt->task, err);
	helper_hold_signals(SIG_BLOCK);
	if (stream < 0)
		return -1;
	snprintf(attempt->config.source, sizeof(attempt->config.source), "%s", copy->source);
	extraction_unpack(extraction, &attempt->config, stream, clock_after_ms(timeout_ms),
			  &attempt->unpacked);
	return 0;
}

/* Fails if the guest reports entries that it could not read. If it stays silent, this succeeds. */
static int await_guest_error(struct vmm_task *task, struct error *err)
{
	struct pollfd end = { .fd = vmm_task_fd(task), .events = POLLIN };

	return poll(&end, 1, GRACE_MS) > 0 && await_guest(task, err) < 0 &&
			       err->code == VMM_ERROR_INVALID
		       ? -1
		       : 0;
}

/*
 * Waits to learn why a stream was cut short. A hostile guest may never say, so the caller may
 * leave.
 */
static int await_cause(struct vmm_task *task, struct error *err)
{
	helper_hold_signals(SIG_UNBLOCK);
	int result = await_guest(task, err);
	helper_hold_signals(SIG_BLOCK);
	return result;
}

static bool follow_link(struct vmm_copy *copy, const char *target)
{
	static char path[PATH_MAX];
	const char *slash = strrchr(copy->source, '/');
	int kept = slash && target[0] != '/' ? (int)(slash + 1 - copy->source) : 0;
	char next[PATH_MAX] = "";

	if (!target[0] || !text_append(next, sizeof(next), "%.*s%s", kept, copy->source, target))
		return false;
	copy->source = memcpy(path, next, sizeof(path));
	return true;
}

/*
 * A link that is asked for by name is followed by asking the guest for its target. So the log has
 * the path that was really read, and an agent of any age will do. The guest is also asked again
 * if the destination turns out to have no hard links.
 */
static int receive_through_links(struct attempt *attempt, struct extraction *extraction,
				 struct error *err)
{
	struct vmm_copy *copy = &attempt->request.copy;
	uint64_t began_ms = clock_now_ns() / NS_PER_MS, timeout_ms = copy->timeout_ms;

	for (unsigned links = 0; receive(attempt, extraction, err) == 0;) {
		enum unpack_outcome outcome = attempt->unpacked.outcome;

		if (outcome == UNPACK_NEEDS_PLAIN && !attempt->config.is_plain) {
			attempt->config.is_plain = true;
			attempt->request.flags = COPY_PLAIN;
		} else if (outcome != UNPACK_FOUND_LINK) {
			return 0;
		} else if (links++ == MAX_LINKS || !follow_link(copy, attempt->unpacked.text)) {
			return fail_as(err, VMM_ERROR_INVALID,
				       "in the guest, the links at %s have no end",
				       extraction->source);
		} else {
			await_guest_error(attempt->task, err);
		}
		uint64_t spent_ms = clock_now_ns() / NS_PER_MS - began_ms;
		if (timeout_ms)
			copy->timeout_ms = timeout_ms > spent_ms ? timeout_ms - spent_ms : 1;
	}
	return -1;
}

static int deliver(const struct attempt *attempt, struct extraction *extraction, struct error *err)
{
	const struct copy_request *request = &attempt->request;
	struct inventory_summary summary;

	if (extraction_check(extraction, request->copy.source, copy_log_add_file, &summary, err) <
		    0 ||
	    copy_log_send(request, vmm_task_id(attempt->task), &summary, err) < 0)
		return -1;
	return merge(extraction->staging.fd, extraction->place, &extraction->omissions, err);
}

/* If a tree ends early, the files that have arrived are still delivered. */
static int conclude(const struct attempt *attempt, struct extraction *extraction, struct error *err)
{
	const struct unpack_result *unpacked = &attempt->unpacked;
	bool is_cut = unpacked->outcome == UNPACK_CUT_SHORT;
	struct error ending;
	int result = unpacked->outcome == UNPACK_DONE ? await_guest_error(attempt->task, &ending)
						      : refuse(unpacked, &ending);

	if (is_cut && await_cause(attempt->task, &ending) < 0 && unpacked->is_tree)
		error_prefix(&ending, "%s: ", unpacked->text);
	if (unpacked->outcome != UNPACK_DONE &&
	    !(unpacked->is_tree && (is_cut || unpacked->outcome == UNPACK_TOO_LARGE))) {
		*err = ending;
		if (is_cut && attempt->request.copy.source != extraction->source)
			error_prefix(err, "%s is a symbolic link: ", extraction->source);
		return -1;
	}
	if (deliver(attempt, extraction, err) < 0)
		return -1;
	warn_of_left_out(&unpacked->tally);
	int omitted = omissions_conclude(&extraction->omissions, err);
	if (result == 0)
		return omitted;
	if (omitted < 0)
		warn(NULL, err->text);
	*err = ending;
	return -1;
}

static enum copy_cause cause_of(const struct attempt *attempt, const struct extraction *extraction)
{
	if (extraction->violation)
		return extraction->violation;
	return attempt->unpacked.outcome == UNPACK_TOO_LARGE || extraction->omissions.is_over_limit
		       ? COPY_OVER_LIMIT
		       : COPY_OTHER_CAUSE;
}

static int copy_out(const struct copy_request *request, struct error *err)
{
	static struct attempt attempt;
	const struct vmm_copy *copy = &request->copy;
	struct archive_place place;
	struct extraction extraction = { &place,
					 copy->source,
					 .is_verbatim = copy->verbatim,
					 .is_strict = request->jail != VMM_JAIL_BEST,
					 .limit_bytes = copy->limit_bytes ?: DEFAULT_LIMIT_BYTES,
					 .omissions.warn = warn };

	attempt.request = *request;
	attempt.config.follows_link = !copy->verbatim;
	if (extraction_exclude(&attempt.config, copy->exclude, err) < 0 ||
	    archive_locate_safely(copy->source, copy->destination, &place, err) < 0) {
		err->code = VMM_ERROR_INVALID;
		return -1;
	}
	helper_hold_signals(SIG_BLOCK);
	int result = extraction_begin(&extraction, err) < 0 ||
				     receive_through_links(&attempt, &extraction, err) < 0
			     ? -1
			     : conclude(&attempt, &extraction, err);
	extraction_end(&extraction);
	helper_hold_signals(SIG_UNBLOCK);
	if (result < 0 && attempt.task)
		copy_log_send_failure(request, vmm_task_id(attempt.task),
				      cause_of(&attempt, &extraction), err);
	return result;
}

static int work(struct request request, struct error *err)
{
	struct vmm_copy *copy = &((struct copy_request *)request.body)->copy;

	if (!copy->source || !copy->destination)
		return fail_as(err, VMM_ERROR_INVALID, "a copy needs a source and a destination");
	if (exclude_prepare(&copy->exclude, copy->source, err) < 0) {
		err->code = VMM_ERROR_INVALID;
		return -1;
	}
	return request.type == &copy_in_request_type ? copy_in(request.body, err)
						     : copy_out(request.body, err);
}

int main(void)
{
	static const struct request_type *const types[] = { &copy_in_request_type,
							    &copy_out_request_type, NULL };
	struct request request = helper_begin(types);
	struct error err;

	vmm_set_names(NULL); /* Our caller chooses the names in the messages that we pass on. */
	confine(CONFINE_PARENT);
	helper_follow_caller(NULL);
	reply_result(HELPER_CLIENT_FD, work(request, &err), &err);
	return EXIT_SUCCESS;
}
