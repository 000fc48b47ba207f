/* A saved sandbox from another host. The jailed decoder reads it into two new layers. */
#pragma once

#include "bases.h"
#include "decoder_protocol.h"
#include "jail_parent.h"

/* It starts as zero, and lasts as long as the process. */
struct incoming {
	struct jail decoder;
	int directory, shared;
	struct checkpoint checkpoint;
	struct bases bases;
	struct draft disk, memory; /* Each is closed if the sandbox has none. */
};

/*
 * Starts the decoder on STREAM, takes the manifest, checks the bases and makes the layers. LOG is
 * -1 unless this is a migration. ROOTFS is as for bases_move_root().
 */
int incoming_begin(struct incoming *incoming, int stream, int directory, int log,
		   const char *rootfs, struct error *err);

/* Waits for the decoder's next message, as decoded_take() takes it. */
int incoming_wait(struct incoming *incoming, uint64_t expected, struct error *err);

/* After DECODER_STATE: ends the decoder, and gives the checkpoint the layers, synced and sealed. */
int incoming_seal(struct incoming *incoming, struct error *err);
