/*
 * The sending side of a migration. The receiver sends PROCEED when it has prepared the sandbox,
 * when it has all of a copy, when the guest is ready to run, and when the guest runs and is on
 * disk. Our own PROCEED marks the end of a copy. The last one, after all has been sent, lets the
 * guest run there.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "handlers.h"
#include "helper.h"
#include "layers.h"
#include "reply.h"
#include "saver.h"

#define TITLE "the link"
#define WANTED_PAUSE_MS 30
#define MAX_COPIES 12
#define MAX_HOLD_PERCENT 99
#define LAST_TIMEOUT_MS 600000 /* The receiver may take this long to sync its disk. */

static struct saver saver;
static struct chunks out, in;
static struct {
	int fd;
	uint64_t sent;
} events;

static int await_proceed(struct error *err)
{
	for (int kind; (kind = chunks_read(&in, err)) >= 0;) {
		if (kind == CHUNK_PROCEED)
			return 0;
		if (kind != CHUNK_WARNING)
			return fail_as(err, VMM_ERROR_STATE, "it says: %.900s", in.data);
		reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0, "there, %.900s", in.data);
	}
	if (strcmp(err->text, "is truncated") == 0)
		return fail(err, TITLE " has closed");
	return fail_within(err, TITLE " ");
}

static int send_chunk(enum chunk_kind kind, const void *data, size_t size, struct error *err)
{
	return chunks_write(&out, kind, 0, data, size, err) < 0 ? fail_within(err, TITLE " ") : 0;
}

static int send_log(struct error *err)
{
	static char text[CHUNKS_DATA_BYTES];

	for (ssize_t size; (size = fd_read_at(events.fd, text, sizeof(text), events.sent));
	     events.sent += (size_t)size)
		if (size < 0 ? fail_errno(err, "cannot read its log")
			     : send_chunk(CHUNK_LOG, text, (size_t)size, err))
			return -1;
	return 0;
}

static int open_files(struct error *err)
{
	const struct record *record = &saver.checkpoint.record;

	events.fd = record_open_log(record, O_RDONLY, err);
	if (events.fd < 0 || record->config.read_only)
		return MIN(events.fd, 0);
	int top =
		openat(saver.disk.directory, record_top(record), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	return top < 0 ? fail_errno(err, "cannot open its disk")
		       : layer_open(&saver.top, top, saver.disk.parent, saver.disk.size, err);
}

static int offer(const struct save_migration_request *request, struct error *err)
{
	struct checkpoint offered = saver.checkpoint;

	offered.stamps = NULL;
	offered.record.rootfs_digest = NULL;
	offered.digests = bases_digest(&saver.bases, &offered.record, err);
	offered.record.config.tap = request->tap ?: offered.record.config.tap;
	if (!offered.digests || bases_move_root(&offered, request->rootfs, err) < 0)
		return -1;
	if (checkpoint_write_manifest(&offered, &out, err) < 0)
		return fail_within(err, TITLE " ");
	/* This wait has no timeout, since somebody may be typing a password. */
	if (await_proceed(err) < 0)
		return -1;
	out.timeout_ms = in.timeout_ms = LINK_TIMEOUT_MS;
	return 0;
}

/* Waits until the receiver has a copy, so that its duration includes what the link has buffered. */
static int await_arrival(struct error *err)
{
	return send_log(err) < 0 || send_chunk(CHUNK_PROCEED, NULL, 0, err) < 0
		       ? -1
		       : await_proceed(err);
}

/* Pre-copy. A guest that dirties memory nearly as fast as it is sent is throttled ever more. */
static int copy_ahead(struct error *err)
{
	uint64_t before = UINT64_MAX;
	unsigned hold_percent = 0;

	for (int count = 0; count < MAX_COPIES; count++) {
		uint64_t enough_ns = clock_after_ms(WANTED_PAUSE_MS);

		if (saver_copy(&saver, hold_percent, err) < 0 || await_arrival(err) < 0)
			return -1;
		if (count && (clock_now_ns() < enough_ns || saver.copied_bytes < 512 * KIB))
			return 0;
		if (saver.copied_bytes > before / 2 && hold_percent == MAX_HOLD_PERCENT)
			return 0;
		if (saver.copied_bytes > before / 2)
			hold_percent = MIN(100 - (100 - hold_percent) / 3, MAX_HOLD_PERCENT);
		before = saver.copied_bytes;
	}
	return 0;
}

static int send_all(const struct save_migration_request *request, struct error *err)
{
	static struct chunk_sink disk, memory;
	struct chain frozen;

	disk = chunk_sink_make(&out, CHUNK_DISK, TITLE);
	memory = chunk_sink_make(&out, CHUNK_MEMORY, TITLE);
	saver.memory_sink = &memory.sink;
	saver.disk_sink = saver.checkpoint.record.config.read_only ? NULL : &disk.sink;
	if (open_files(err) < 0 || offer(request, err) < 0 ||
	    chain_parse(saver.checkpoint.record.frozen, &frozen, err) < 0 ||
	    layers_copy(&saver.disk, &frozen, &disk.sink, err) < 0 || copy_ahead(err) < 0 ||
	    saver_pause(&saver, err) < 0 || send_log(err) < 0 ||
	    send_chunk(CHUNK_END, NULL, 0, err) < 0)
		return -1;
	if (checkpoint_write_state(&saver.checkpoint, &out, err) < 0)
		return fail_within(err, TITLE " ");
	if (await_proceed(err) < 0 || saver_release_guest(err) < 0 ||
	    send_chunk(CHUNK_PROCEED, NULL, 0, err) < 0)
		return -1;
	in.timeout_ms = LAST_TIMEOUT_MS;
	return await_proceed(err);
}

int handle_save_migration(const struct save_migration_request *request, struct error *err)
{
	struct error theirs;

	if (saver_open(&saver, &request->fds.save, err) < 0)
		return -1;
	out.fd = in.fd = request->fds.link;
	if (fd_set_nonblocking(out.fd) == 0 && send_all(request, err) == 0)
		return 0;
	/* If a write has failed, the receiver may have sent the reason before it hung up. */
	in.timeout_ms = 1;
	if (errno == EPIPE && await_proceed(&theirs) < 0)
		*err = theirs;
	return -1;
}
