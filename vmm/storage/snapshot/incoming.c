#include "intake.h"

#include "fd.h"
#include "room.h"

static int put(struct sink *sink, uint64_t offset, const void *data, size_t size, struct error *err)
{
	struct outlet *outlet = CONTAINER_OF(sink, struct outlet, sink);

	return chunks_write(outlet->chunks, outlet->kind + !data, offset, data, size, err) < 0
		       ? fail_within(err, "%s ", outlet->title)
		       : 0;
}

struct outlet outlet_make(struct chunks *chunks, enum chunk_kind kind, const char *title)
{
	return (struct outlet){ { put }, chunks, kind, title };
}

static int blame_stream(const struct intake *intake, struct error *err)
{
	err->code = VMM_ERROR_INVALID;
	return fail_within(err, "%s ", intake->title);
}

int intake_begin(struct intake *intake, int directory, const char *rootfs, struct error *err)
{
	struct checkpoint *checkpoint = &intake->checkpoint;
	struct record *record = &checkpoint->record;

	intake->disk = intake->memory = DRAFT_NONE;
	if (checkpoint_read_manifest(checkpoint, &intake->chunks, err) < 0)
		return blame_stream(intake, err);
	if (checkpoint->layout != LAYOUT_VERSION)
		return fail_as(
			err, VMM_ERROR_INVALID,
			"its machine has layout %lu, and this vmm has layout %d; use a newer vmm",
			checkpoint->layout, LAYOUT_VERSION);
	if (MAX(checkpoint->memory_bytes, checkpoint->disk_bytes) > LAYER_MAX_GROWTH)
		return fail_as(err, VMM_ERROR_INVALID,
			       "its memory or its disk is past the limit of %luG",
			       LAYER_MAX_GROWTH / GIB);
	if (bases_move_root(checkpoint, rootfs, err) < 0 ||
	    bases_accept(&intake->bases, checkpoint, err) < 0)
		return -1;
	checkpoint->digests = NULL;
	checkpoint->stamps = bases_stamp(&intake->bases, err);
	if (!checkpoint->stamps)
		return -1;
	const char *root_digest = intake->bases.items[0].digest;
	record->rootfs_digest = root_digest[0] ? root_digest : NULL;
	record->top = record->frozen = record->memory = record->origin = NULL;
	struct medium disk = bases_disk(&intake->bases, checkpoint, directory);
	struct medium memory = bases_memory(checkpoint, directory);
	if (!record->config.read_only && draft_open(&intake->disk, &disk, true, err) < 0)
		return -1;
	return checkpoint->disk_only ? 0 : draft_open(&intake->memory, &memory, true, err);
}

static int take_log(struct intake *intake, struct error *err)
{
	size_t size = intake->chunks.last.size;

	if (room_check(intake->log, size, err) < 0)
		return -1;
	return fd_write_all(intake->log, intake->chunks.data, size) < 0
		       ? fail_errno(err, "cannot write to " HOME_IN_WORDS)
		       : 0;
}

static int take_chunk(struct intake *intake, struct error *err)
{
	const struct chunk *chunk = &intake->chunks.last;
	bool is_zeros = chunk->kind == CHUNK_MEMORY_ZEROS || chunk->kind == CHUNK_DISK_ZEROS;
	struct draft *draft = chunk->kind - is_zeros == CHUNK_MEMORY ? &intake->memory
			      : chunk->kind - is_zeros == CHUNK_DISK ? &intake->disk
								     : NULL;

	if (chunk->kind == CHUNK_LOG && intake->log >= 0)
		return take_log(intake, err);
	if (!draft || draft->layer.fd < 0)
		return fail_as(err, VMM_ERROR_INVALID,
			       "%s is malformed: a chunk of kind %u is out of place", intake->title,
			       chunk->kind);
	return draft->sink.put(&draft->sink, chunk->offset, is_zeros ? NULL : intake->chunks.data,
			       chunk->size, err);
}

int intake_go_on(struct intake *intake, struct error *err)
{
	int kind;

	while ((kind = chunks_read(&intake->chunks, err)) >= 0 && kind != CHUNK_END) {
		if (kind == CHUNK_PROCEED && intake->log >= 0)
			return 1;
		if (take_chunk(intake, err) < 0)
			return -1;
	}
	return kind < 0 || checkpoint_read_state(&intake->checkpoint, &intake->chunks, err) < 0
		       ? blame_stream(intake, err)
		       : 0;
}
