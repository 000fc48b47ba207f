/* Parses the stream of a saved sandbox from another host, into the files of decoder_protocol.h. */
#pragma once

#include "checkpoint.h"
#include "decoder_protocol.h"
#include "draft.h"

/* The stream, its title and the descriptors are set first. The rest starts as zero. */
struct decoder {
	struct chunks chunks;
	const char *title; /* What errors call the stream. */
	int shared, disk_fd, memory_fd;
	int log; /* It is -1 unless this is a migration. */

	uint64_t log_bytes;
	struct checkpoint checkpoint;
	struct draft disk, memory;
};

int decoder_read_manifest(struct decoder *decoder, struct decoder_message *message,
			  struct error *err);

int decoder_attach_layers(struct decoder *decoder, const struct decoder_layers *layers,
			  struct error *err);

/* Reads up to the next CHUNK_PROCEED, or else to the end of the state. */
int decoder_read_data(struct decoder *decoder, struct decoder_message *message, struct error *err);
