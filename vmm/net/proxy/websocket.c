#include "websocket.h"

static bool is_last_part(const struct frame_part *part)
{
	return part->offset + part->size == part->length;
}

/* A message in one frame stays in one frame. */
static void pass_whole(struct mask_stream *stream, uint64_t set, const struct frame_part *part,
		       struct buffer *out)
{
	if (!part->offset)
		frames_write_header(out, part->flags, part->length);
	mask_push(stream, set, part->data, part->size, out);
	if (is_last_part(part))
		mask_flush(stream, set, out);
}

/* The end of a fragment may be held back, so the message is fragmented anew, as RFC 6455 allows. */
static void pass_fragment(struct websocket *websocket, uint64_t set, const struct frame_part *part,
			  struct buffer *out)
{
	bool is_final = part->flags & FRAME_FINAL && is_last_part(part);
	AUTO_FREE_BUFFER struct buffer payload = { 0 };

	if (!websocket->is_in_fragments)
		websocket->opcode = part->flags & FRAME_OPCODE;
	websocket->is_in_fragments = !is_final;
	mask_push(&websocket->message, set, part->data, part->size, &payload);
	if (is_final)
		mask_flush(&websocket->message, set, &payload);
	if (!payload.size && !is_final)
		return;
	frames_write_header(out, websocket->opcode | (is_final ? FRAME_FINAL : 0), payload.size);
	buffer_move(out, &payload);
	websocket->opcode = 0;
}

static bool is_in_order(const struct websocket *websocket, const struct frame_part *part)
{
	if (part->flags & FRAME_CONTROL)
		return part->flags & FRAME_FINAL;
	return part->offset || websocket->is_in_fragments == !(part->flags & FRAME_OPCODE);
}

int websocket_push(struct websocket *websocket, uint64_t set, struct iovec input,
		   struct buffer *out, struct error *err)
{
	for (struct frame_part part; frames_read(&websocket->reader, &input, &part);) {
		if (part.key || part.flags & FRAME_RESERVED || !is_in_order(websocket, &part))
			return fail(err, "the server sent a WebSocket frame that was malformed or "
					 "compressed, so a secret could not be kept out of it");
		if (part.flags & FRAME_CONTROL)
			pass_whole(&websocket->control, set, &part, out);
		else if (part.flags & FRAME_FINAL && part.flags & FRAME_OPCODE)
			pass_whole(&websocket->message, set, &part, out);
		else
			pass_fragment(websocket, set, &part, out);
	}
	return 0;
}

void websocket_close(struct websocket *websocket)
{
	mask_discard(&websocket->message);
	mask_discard(&websocket->control);
}
