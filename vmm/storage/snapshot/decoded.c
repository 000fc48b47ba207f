#include "decoded.h"

#include "fd.h"
#include "layer.h"
#include "layout.h"

static int read_part(int shared, uint64_t offset, size_t size, size_t max, struct iovec *part,
		     struct error *err)
{
	AUTO_FREE char *bytes = size <= max ? calloc(1, size + 1) : NULL;

	if (!bytes || fd_read_at(shared, bytes, size, offset) != (ssize_t)size)
		return fail(err, "cannot read the %zu bytes that the decoder has announced", size);
	*part = (struct iovec){ bytes, size };
	bytes = NULL;
	return 0;
}

static int take_manifest(struct checkpoint *checkpoint, int shared, size_t size, struct error *err)
{
	struct record *record = &checkpoint->record;
	struct iovec text;

	if (read_part(shared, 0, size, CHUNKS_MAX_MANIFEST_BYTES, &text, err) < 0 ||
	    checkpoint_parse_manifest(checkpoint, text, err) < 0)
		return -1;
	if (checkpoint->layout != LAYOUT_VERSION)
		return fail_as(
			err, VMM_ERROR_INVALID,
			"its machine has layout %lu, and this vmm has layout %d; use a newer vmm",
			checkpoint->layout, LAYOUT_VERSION);
	if (MAX(checkpoint->memory_bytes, checkpoint->disk_bytes) > LAYER_MAX_GROWTH)
		return fail_as(err, VMM_ERROR_INVALID,
			       "its memory or its disk is past the limit of %luG",
			       LAYER_MAX_GROWTH / GIB);
	/* These name files of the other host. */
	record->top = record->frozen = record->memory = record->origin = NULL;
	return 0;
}

int decoded_take(struct checkpoint *checkpoint, const struct decoder_message *message, int shared,
		 uint64_t expected, struct error *err)
{
	const uint32_t *sizes = message->sizes;

	if (message->kind > DECODER_PROCEED || !(expected & BIT(message->kind)))
		return fail(err, "the decoder has sent a malformed message");
	if (message->kind == DECODER_MANIFEST &&
	    take_manifest(checkpoint, shared, sizes[0], err) < 0)
		return -1;
	if (message->kind == DECODER_STATE && !checkpoint->disk_only &&
	    (read_part(shared, 0, sizes[0], CHUNKS_DATA_BYTES, &checkpoint->machine, err) < 0 ||
	     read_part(shared, sizes[0], sizes[1], CHUNKS_MAX_TASKS_BYTES, &checkpoint->saved_tasks,
		       err) < 0))
		return -1;
	return (int)message->kind;
}
