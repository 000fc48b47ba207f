#include "pool_slot.h"

#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "helper.h"
#include "record.h"

/* The next spare starts when the claimed one has gone or after this, so as not to slow it. */
#define REFILL_DELAY_MS 250

static _Noreturn void await_claim(int child, struct spare_request *request)
{
	struct helper helper;
	struct error ignored;

	close(HELPER_CLIENT_FD);
	if (read(child, &(char){ 0 }, 1) == 1) {
		poll(&(struct pollfd){ .fd = child, .events = POLLIN }, 1, REFILL_DELAY_MS);
		helper_start(&helper, HELPER_SUPERVISOR, REQUEST_OF(spare_request, request),
			     &ignored);
	}
	_exit(EXIT_SUCCESS);
}

static void withdraw_offer(const struct pool_slot *slot)
{
	char link[POOL_SLOT_NAME_BYTES];

	pool_name_slot(slot->number, link);
	unlinkat(slot->directory, link, 0);
}

int pool_slot_enter(struct pool_slot *slot, struct spare_request *request, struct error *err)
{
	int ends[2];

	if (home_leave_working_directory(err) < 0)
		return -1;
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (child < 0)
		return fail_errno(err, "cannot start a supervisor");
	close(ends[child ? 1 : 0]);
	if (child)
		await_claim(ends[0], request);
	slot->number = request->slot;
	slot->directory = fd_take(&request->fds.directory);
	slot->lock = fd_take(&request->fds.lock);
	slot->parent = ends[1];
	pool_describe_context(slot->context);
	withdraw_offer(slot);
	slot->removal = pool_watch(slot->directory);
	if (pool_load(slot->directory, request->pool, &slot->pool, err) < 0)
		return -1;
	return slot->removal < 0 ? fail(err, "the pool %s is damaged", request->pool) : 0;
}

int pool_slot_offer(const struct pool_slot *slot, const char *name, struct error *err)
{
	char link[POOL_SLOT_NAME_BYTES], socket[PATH_MAX];

	pool_name_slot(slot->number, link);
	snprintf(socket, sizeof(socket), "../../" HOME_SANDBOXES "/%s/" RECORD_SOCKET, name);
	return symlinkat(socket, slot->directory, link) < 0
		       ? fail_errno(err, "cannot write to " HOME_IN_WORDS)
		       : 0;
}

void pool_slot_watch(struct pool_slot *slot, struct pollset *set)
{
	pollset_add(set, slot->removal, POLLIN, &slot->may_be_removed);
}

bool pool_slot_pump(struct pool_slot *slot)
{
	if (slot->may_be_removed) {
		fd_close(&slot->removal);
		slot->removal = pool_watch(slot->directory);
	}
	slot->may_be_removed = false;
	return slot->removal >= 0;
}

void pool_slot_leave(struct pool_slot *slot)
{
	withdraw_offer(slot);
	fd_close(&slot->directory);
	fd_close(&slot->lock);
	fd_close(&slot->removal);
	(void)!write(slot->parent, "", 1);
}
