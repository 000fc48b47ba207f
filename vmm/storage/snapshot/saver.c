#include "saver.h"

#include <string.h>
#include <unistd.h>

#include "bitmap.h"
#include "fd.h"
#include "helper.h"
#include "message.h"
#include "monitor_copy.h"
#include "reply.h"

#define MONITOR_TIMEOUT_MS 120000

static _Alignas(uint64_t) uint8_t piece_bytes[MONITOR_MAX_PIECE_BYTES];

int saver_open(struct saver *saver, const struct save_fds *fds, struct error *err)
{
	AUTO_FREE_CHUNKS struct chunks manifest = { .fd = fds->manifest };
	int directory = fds->directory;

	saver->copies = (struct chunks){ fds->copies, .timeout_ms = MONITOR_TIMEOUT_MS };

	lseek(manifest.fd, 0, SEEK_SET);
	if (checkpoint_read_manifest(&saver->checkpoint, &manifest, err) < 0)
		return fail_within(err, "the supervisor's request ");
	if (bases_open(&saver->bases, &saver->checkpoint, directory, err) < 0)
		return -1;
	saver->disk = bases_disk(&saver->bases, &saver->checkpoint, directory);
	saver->memory = bases_memory(&saver->checkpoint, directory);
	return 0;
}

void saver_notify(enum saving_step step, const struct chain *chain)
{
	char text[CHAIN_TEXT_BYTES];

	reply_text(HELPER_CLIENT_FD, REPLY_STEP, step, "%s",
		   chain ? chain_format(chain, text) ?: "" : "");
}

/* Returns the kind of the answer. */
static int ask(enum saving_step step, int *answer, struct error *err)
{
	struct control control;

	saver_notify(step, NULL);
	return message_receive(HELPER_CLIENT_FD, &control, sizeof(control), answer,
			       answer != NULL) > 0
		       ? (int)control.kind
		       : fail(err, "the supervisor has gone");
}

/* The guest may be writing these blocks, and then they are in the next copy too. */
static int copy_blocks(struct saver *saver, const struct monitor_piece *map, struct error *err)
{
	for (struct bitmap_run run = { 0 };
	     bitmap_next_run(piece_bytes, 8 * LAYER_BLOCK, 1, &run);) {
		uint64_t end = MIN((8 * map->offset + run.end) * LAYER_BLOCK, saver->disk.size);

		for (uint64_t at = (8 * map->offset + run.start) * LAYER_BLOCK, size; at < end;
		     at += size) {
			size = MIN(end - at, MIB);
			if (blocks_copy(&saver->top, at, size, saver->disk_sink, err) < 0)
				return -1;
			saver->copied_bytes += size;
		}
	}
	return 0;
}

/* Returns the size of the machine's state, which is left in piece_bytes. */
static ssize_t take_copy(struct saver *saver, struct error *err)
{
	struct sink *memory = saver->memory_sink;
	struct monitor_copy copy = { &saver->copies, saver->memory.size,
				     .map_bytes =
					     saver->disk_sink ? layer_map_bytes(&saver->top) : 0 };
	struct monitor_piece piece;

	saver->copied_bytes = 0;
	for (;;) {
		if (monitor_copy_read(&copy, &piece, piece_bytes, err) < 0)
			return fail_within(err, "the monitor's copy of the guest ");
		if (piece.kind == MONITOR_END)
			return piece.size;
		bool has_pages = piece.kind == MONITOR_PAGES;
		if (piece.kind == MONITOR_ROOT_MAP
			    ? copy_blocks(saver, &piece, err) < 0
			    : memory->put(memory, piece.offset, has_pages ? piece_bytes : NULL,
					  piece.size, err) < 0)
			return -1;
		saver->copied_bytes += has_pages ? piece.size : 0;
	}
}

int saver_copy(struct saver *saver, unsigned hold_percent, struct error *err)
{
	reply_text(HELPER_CLIENT_FD, REPLY_STEP, STEP_COPY, "%u", hold_percent);
	return take_copy(saver, err) < 0 ? -1 : 0;
}

static int put_zeros(struct sink *sink, uint64_t start, uint64_t end, struct error *err)
{
	for (; start < end; start += MIB)
		if (sink->put(sink, start, NULL, MIN(end - start, MIB), err) < 0)
			return -1;
	return 0;
}

/* Offsets in saved memory skip the hole below 4 GiB. */
static uint64_t offset_of_page(const struct saver *saver, uint64_t page)
{
	uint64_t address = page * LAYER_BLOCK;
	uint64_t above = address - MIN(address, LAYOUT_HOLE_END);

	return MIN(MIN(address, LAYOUT_HOLE_START) + above, saver->memory.size);
}

int saver_copy_scrubbed(struct saver *saver, struct error *err)
{
	AUTO_CLOSE int file = -1;
	size_t size;

	if (ask(STEP_SCRUB, NULL, err) < 0 || saver_copy(saver, 0, err) < 0 ||
	    ask(STEP_LIST_FREE, &file, err) < 0)
		return -1;
	AUTO_FREE uint8_t *bitmap = (uint8_t *)fd_read_all(file, GIB, &size);
	if (!bitmap)
		return fail_errno(err, "cannot read which pages are free");
	uint64_t pages = 8 * align_down(size, sizeof(uint64_t));
	for (struct bitmap_run run = { 0 }; bitmap_next_run(bitmap, pages, 1, &run);)
		if (put_zeros(saver->memory_sink, offset_of_page(saver, run.start),
			      offset_of_page(saver, run.end), err) < 0)
			return -1;
	return 0;
}

int saver_pause(struct saver *saver, struct error *err)
{
	struct checkpoint *checkpoint = &saver->checkpoint;
	AUTO_CLOSE int saved_tasks = -1;
	int answer = ask(STEP_PAUSE, &saved_tasks, err);

	if (answer < 0)
		return -1;
	checkpoint->unflushed |= answer == CONTROL_PROCEED_UNFLUSHED;
	if (checkpoint->disk_only)
		return 0;
	ssize_t size = take_copy(saver, err);
	if (size < 0)
		return -1;
	checkpoint->machine = (struct iovec){ piece_bytes, (size_t)size };
	checkpoint->saved_tasks.iov_base =
		fd_read_all(saved_tasks, GIB, &checkpoint->saved_tasks.iov_len);
	return checkpoint->saved_tasks.iov_base
		       ? 0
		       : fail_errno(err, "cannot read the state of its commands");
}

int saver_release_guest(struct error *err)
{
	return ask(STEP_LET_GO, NULL, err) < 0 ? -1 : 0;
}
