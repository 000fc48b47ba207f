/* Reads and checks the pieces of a copy from the monitor. No other unjailed code does. */
#pragma once

#include "chunks.h"
#include "monitor_protocol.h"

struct monitor_copy {
	const struct chunks *stream;
	uint64_t memory_bytes;
	uint64_t map_bytes; /* Of the root's map, or 0 if that was not asked for. */
	uint64_t next;	    /* It starts as 0 for each copy. */
};

/*
 * The PIECE is then whole blocks within the memory or the map, or else MONITOR_END. Its BYTES are
 * only ever copied or used as a bitmap. Errors are as in chunks.h.
 */
int monitor_copy_read(struct monitor_copy *copy, struct monitor_piece *piece,
		      uint8_t bytes[MONITOR_MAX_PIECE_BYTES], struct error *err);
