#include "decoder.h"

#include "free_space.h"

static int blame_stream(const struct decoder *decoder, struct error *err)
{
	err->code = VMM_ERROR_INVALID;
	return fail_within(err, "%s ", decoder->title);
}

static int share(const struct decoder *decoder, enum decoder_kind kind, struct iovec first,
		 struct iovec second, struct decoder_message *message, struct error *err)
{
	*message =
		(struct decoder_message){ kind,
					  { (uint32_t)first.iov_len, (uint32_t)second.iov_len } };
	return draft_write_at(decoder->shared, first.iov_base, first.iov_len, 0, err) < 0
		       ? -1
		       : draft_write_at(decoder->shared, second.iov_base, second.iov_len,
					first.iov_len, err);
}

int decoder_read_manifest(struct decoder *decoder, struct decoder_message *message,
			  struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	if (checkpoint_read_manifest(&decoder->checkpoint, &decoder->chunks, err) < 0)
		return blame_stream(decoder, err);
	if (checkpoint_format_manifest(&decoder->checkpoint, &text, &size, err) < 0)
		return -1;
	return share(decoder, DECODER_MANIFEST, (struct iovec){ text, size }, (struct iovec){ 0 },
		     message, err);
}

int decoder_attach_layers(struct decoder *decoder, const struct decoder_layers *layers,
			  struct error *err)
{
	const struct decoder_layer *disk = &layers->disk, *memory = &layers->memory;

	if (draft_attach(&decoder->disk, decoder->disk_fd, disk->data_offset, disk->size, err) <
		    0 ||
	    draft_attach(&decoder->memory, decoder->memory_fd, memory->data_offset, memory->size,
			 err) < 0)
		return -1;
	decoder->memory.is_over_zeros = true;
	return 0;
}

static int take_log(struct decoder *decoder, struct error *err)
{
	size_t size = decoder->chunks.last.size;

	if (free_space_check(decoder->log, size, err) < 0 ||
	    draft_write_at(decoder->log, decoder->chunks.data, size, decoder->log_bytes, err) < 0)
		return -1;
	decoder->log_bytes += size;
	return 0;
}

static int take_chunk(struct decoder *decoder, struct error *err)
{
	const struct chunk *chunk = &decoder->chunks.last;
	bool is_zeros = chunk->kind == CHUNK_MEMORY_ZEROS || chunk->kind == CHUNK_DISK_ZEROS;
	struct draft *draft = chunk->kind - is_zeros == CHUNK_MEMORY ? &decoder->memory
			      : chunk->kind - is_zeros == CHUNK_DISK ? &decoder->disk
								     : NULL;

	if (chunk->kind == CHUNK_LOG && decoder->log >= 0)
		return take_log(decoder, err);
	if (!draft || !draft->size)
		return fail_as(err, VMM_ERROR_INVALID,
			       "%s is malformed: a chunk of kind %u is out of place",
			       decoder->title, chunk->kind);
	return draft->sink.put(&draft->sink, chunk->offset, is_zeros ? NULL : decoder->chunks.data,
			       chunk->size, err);
}

int decoder_read_data(struct decoder *decoder, struct decoder_message *message, struct error *err)
{
	struct checkpoint *checkpoint = &decoder->checkpoint;
	int kind;

	*message = (struct decoder_message){ .kind = DECODER_PROCEED };
	while ((kind = chunks_read(&decoder->chunks, err)) >= 0 && kind != CHUNK_END) {
		if (kind == CHUNK_PROCEED && decoder->log >= 0)
			return 0;
		if (take_chunk(decoder, err) < 0)
			return -1;
	}
	if (kind < 0 || checkpoint_read_state(checkpoint, &decoder->chunks, err) < 0)
		return blame_stream(decoder, err);
	if (draft_finish(&decoder->disk, err) < 0 || draft_finish(&decoder->memory, err) < 0)
		return -1;
	return share(decoder, DECODER_STATE, checkpoint->machine, checkpoint->saved_tasks, message,
		     err);
}
