/*
 * The messages between vmm-snapshot and the jailed vmm-decode, which alone parses an imported
 * snapshot or an incoming migration.
 *
 * The decoder sends DECODER_MANIFEST, and is answered with a struct decoder_layers. It writes the
 * layers and the log itself, and then sends DECODER_STATE. The bytes that go with these two
 * messages are at the start of the shared file.
 */
#pragma once

#include "util.h"

/* The order in which the descriptors are sent, and the numbers that they get in the decoder. */
enum decoder_fd {
	DECODER_STREAM_FD = 10,
	DECODER_SHARED_FD,
	DECODER_DISK_FD,
	DECODER_MEMORY_FD,
	DECODER_LOG_FD, /* Only a migration has it. */
};

#define DECODER_FD_COUNT (DECODER_LOG_FD - DECODER_STREAM_FD + 1)

struct decoder_config {
	uint64_t link_timeout_ms; /* It is 0 unless this is a migration. */
};

struct decoder_layers {
	struct decoder_layer {
		uint64_t data_offset;
		uint64_t size; /* It is 0 if the sandbox has no such layer. */
	} disk, memory;
};

enum decoder_kind {
	DECODER_MANIFEST, /* The decoder has parsed the manifest, and has written it anew. */
	DECODER_STATE,	  /* The machine's state and the task state, which are opaque here. */
	DECODER_PROCEED,  /* A migration's sender has sent CHUNK_PROCEED. */
};

struct decoder_message {
	uint32_t kind;
	uint32_t sizes[2];
};
