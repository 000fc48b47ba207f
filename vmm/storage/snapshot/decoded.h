/* Reads and checks what the decoder sends. No other unjailed code does. */
#pragma once

#include "checkpoint.h"
#include "decoder_protocol.h"

/*
 * Fills the CHECKPOINT with the manifest or the state that MESSAGE announces in the SHARED file.
 * EXPECTED has a BIT() for each kind that may come now. Returns the kind.
 */
int decoded_take(struct checkpoint *checkpoint, const struct decoder_message *message, int shared,
		 uint64_t expected, struct error *err);
