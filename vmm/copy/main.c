/*
 * vmm-copy: the host's end of one copy. It is a client of the sandbox like any other, and is a
 * process of its own because it must start a jail, and clean up after a caller that has died.
 */
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api.h"
#include "clock.h"
#include "fd.h"
#include "helper.h"
#include "inventory.h"
#include "merge.h"
#include "report.h"
#include "unpacker.h"

#define DEFAULT_LIMIT_BYTES (4 * GIB)
#define UNPACKER_GRACE_MS 10000 /* after the time limit, at which its stream ends */

static struct inventory inventory;

static void warn(void *context, const char *message)
{
	(void)context;
	report(HELPER_CLIENT_FD, REPORT_WARNING, 0, "%s", message);
}

static void warn_of_left_out(const struct parcel_tally *tally)
{
	if (tally->left_out)
		report(HELPER_CLIENT_FD, REPORT_WARNING, 0,
		       "devices, FIFOs and sockets are not copied: %lu left out, first %s",
		       tally->left_out, tally->first_left_out);
}

/* Returns the one stream that the copy uses. */
static int begin(const struct request *request, struct vmm_task **task, struct error *err)
{
	int wanted = request->kind == ORDER_COPY_IN ? STDIN_FILENO : STDOUT_FILENO;

	if (task_begin(request, (struct api_listener){ warn, NULL }, task, err) < 0)
		return -1;
	for (int stream = 0; stream < 3; stream++)
		if (stream != wanted)
			close(vmm_task_take_stream(*task, stream));
	return vmm_task_take_stream(*task, wanted);
}

/* Leaves ERR alone if the guest's end went well. */
static int await_guest(struct vmm_task *task, struct error *err)
{
	struct vmm_result result = { .size = sizeof(result) };
	struct vmm_error error;

	if (vmm_task_wait(task, &result, &error) < 0)
		return fail_as(err, (int)error.code, "%s", error.message);
	if (result.timed_out)
		return fail_as(err, VMM_ERROR_TIMEOUT, "the copy was ended: %s", result.reason);
	if (result.status && result.reason[0])
		return fail_as(err, VMM_ERROR_INVALID, "%s", result.reason);
	return result.status
		       ? fail_as(err, VMM_ERROR_GUEST,
				 "the guest's end of the copy exited with status %d", result.status)
		       : 0;
}

static void take_stock(const struct parcel *parcel, const void *data, size_t size)
{
	inventory_add(&inventory, parcel->path, data, size);
}

static int copy_in(const struct request *request, struct error *err)
{
	static struct parcel parcel;
	const char *source = request->copy.source;
	struct vmm_task *task;
	struct error guests;
	struct stat status;

	if (lstat(source, &status) < 0) {
		error_set(err, errno, "cannot read %s", source);
		err->code = VMM_ERROR_INVALID;
		return -1;
	}
	parcel.fd = begin(request, &task, err);
	if (parcel.fd < 0)
		return -1;
	parcel.observe = take_stock;
	int result = parcel_pack(&parcel, source, err);
	/* What has been sent is in the guest, even if the rest has failed. */
	if (inventory_send(&inventory, request, vmm_task_id(task), result < 0 ? &guests : err) < 0)
		result = -1;
	fd_close(&parcel.fd);
	if (await_guest(task, &guests) < 0 && (result == 0 || parcel.broken)) {
		*err = guests;
		return -1;
	}
	warn_of_left_out(&parcel.tally);
	return result;
}

static int deliver(const struct request *request, uint64_t task, const struct staging *staging,
		   const struct parcel_place *place, struct error *err)
{
	return inventory_add_tree(&inventory, staging->fd, UNPACKER_TOP, request->copy.source,
				  err) < 0 ||
			       inventory_send(&inventory, request, task, err) < 0
		       ? -1
		       : staging_merge(staging, UNPACKER_TOP, place, err);
}

static int refuse(const struct unpacker_report *report, struct error *err)
{
	bool is_ours = report->verdict == UNPACKER_FAILED || report->verdict == UNPACKER_CAUGHT;

	return fail_as(err, is_ours ? VMM_ERROR_HOST : VMM_ERROR_GUEST, "%s", report->err.text);
}

static enum copy_cause cause_of(const struct unpacker_report *report)
{
	return report->verdict == UNPACKER_TOO_LARGE ? COPY_OVER_LIMIT
	       : report->verdict == UNPACKER_CAUGHT  ? COPY_VIOLATION
						     : COPY_OTHER_CAUSE;
}

static int receive(const struct request *request, uint64_t task, int stream,
		   const struct parcel_place *place, struct unpacker_report *report,
		   struct error *err)
{
	const struct vmm_copy *copy = &request->copy;
	struct unpacker_order order = { .strict = request->config.jail != VMM_JAIL_BEST,
					.limit_bytes = copy->limit_bytes ?: DEFAULT_LIMIT_BYTES };
	uint64_t patience_ms = copy->timeout_ms
				       ? MAX(copy->timeout_ms + UNPACKER_GRACE_MS, copy->timeout_ms)
				       : UINT64_MAX;
	struct staging staging;

	snprintf(order.source, sizeof(order.source), "%s", copy->source);
	helper_hold_signals(SIG_BLOCK);
	int result = staging_make(&staging, place->directory, err);
	if (result == 0) {
		unpacker_run(&order, stream, staging.fd, HELPER_CLIENT_FD,
			     clock_after_ms(patience_ms), report);
		result = report->verdict == UNPACKER_DONE
				 ? deliver(request, task, &staging, place, err)
				 : refuse(report, err);
	}
	staging_remove(&staging);
	helper_hold_signals(SIG_UNBLOCK);
	return result;
}

static int copy_out(const struct request *request, struct error *err)
{
	struct unpacker_report report = { .verdict = UNPACKER_FAILED };
	struct parcel_place place;
	struct vmm_task *task;
	struct error ignored;

	if (parcel_locate_safely(request->copy.source, request->copy.destination, &place, err) <
	    0) {
		err->code = VMM_ERROR_INVALID;
		return -1;
	}
	int stream = begin(request, &task, err);
	if (stream < 0)
		return -1;
	int result = receive(request, vmm_task_id(task), stream, &place, &report, err);
	close(stream);
	if (report.verdict == UNPACKER_CUT_SHORT)
		await_guest(task, err);
	if (result < 0) {
		inventory_send_failure(request, vmm_task_id(task), cause_of(&report), err);
		return -1;
	}
	warn_of_left_out(&report.tally);
	/* The copy is whole whatever it says now, but the log should have its end. */
	if (poll(&(struct pollfd){ .fd = vmm_task_fd(task), .events = POLLIN }, 1,
		 UNPACKER_GRACE_MS) > 0)
		await_guest(task, &ignored);
	return 0;
}

int main(void)
{
	static struct request request;
	struct error err;
	int result;

	helper_begin(&request);
	helper_follow_caller(NULL);
	if (!request.copy.source || !request.copy.destination)
		result =
			fail_as(&err, VMM_ERROR_INVALID, "a copy needs a source and a destination");
	else if (request.kind == ORDER_COPY_IN)
		result = copy_in(&request, &err);
	else
		result = copy_out(&request, &err);
	report_result(HELPER_CLIENT_FD, result, &err);
	return EXIT_SUCCESS;
}
