/*
 * Lets a guest's output draw on the caller's terminal, and do nothing else there. Other control
 * sequences can set or read the clipboard, read files, print, or type a reply into the caller's
 * shell. The syntax is that of ECMA-48, in UTF-8.
 */
#pragma once

#include "util.h"

#define TERMINAL_SEQUENCE_BYTES 256

struct terminal_filter {
	bool has_keyboard; /* If so, the terminal's replies go to the guest and not to the shell. */
	bool in_control_string;
	size_t pending_size;
	uint8_t pending[TERMINAL_SEQUENCE_BYTES]; /* This is an incomplete character or sequence. */
};

/*
 * Filters the next part of a stream, and returns the size of the result. OUT needs room for SIZE
 * and TERMINAL_SEQUENCE_BYTES. It gets only whole characters and sequences, so two streams that
 * share a terminal cannot each supply half of a sequence.
 */
size_t terminal_filter_apply(struct terminal_filter *filter, const uint8_t *in, size_t size,
			     uint8_t *out);
