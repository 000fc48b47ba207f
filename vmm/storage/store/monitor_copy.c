#include "monitor_copy.h"

#include "layer.h"

/* Pieces only ever go forward, so a copy has an end and no more bytes than the machine. */
static bool is_valid(struct monitor_copy *copy, const struct monitor_piece *piece)
{
	bool is_map = piece->kind == MONITOR_ROOT_MAP;
	uint64_t start = is_map ? copy->memory_bytes : 0;

	if (piece->kind >= MONITOR_END)
		return piece->kind <= MONITOR_FAILURE && piece->size <= MONITOR_MAX_PIECE_BYTES;
	if (!piece->size || piece->size > (is_map ? LAYER_BLOCK : MONITOR_MAX_PIECE_BYTES) ||
	    piece->size % LAYER_BLOCK || piece->offset % LAYER_BLOCK ||
	    !range_fits(piece->offset, piece->size,
			is_map ? copy->map_bytes : copy->memory_bytes) ||
	    start + piece->offset < copy->next)
		return false;
	copy->next = start + piece->offset + piece->size;
	return true;
}

int monitor_copy_read(struct monitor_copy *copy, struct monitor_piece *piece,
		      uint8_t bytes[MONITOR_MAX_PIECE_BYTES], struct error *err)
{
	if (chunks_read_raw(copy->stream, piece, sizeof(*piece), err) < 0)
		return -1;
	if (!is_valid(copy, piece))
		return fail(err, "is malformed");
	if (piece->kind != MONITOR_ZERO_PAGES &&
	    chunks_read_raw(copy->stream, bytes, piece->size, err) < 0)
		return -1;
	return piece->kind == MONITOR_FAILURE
		       ? fail(err, "has failed: %.*s", (int)piece->size, bytes)
		       : 0;
}
