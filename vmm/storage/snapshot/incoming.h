/* A saved sandbox between hosts: its memory and disk as chunks, and back into two new layers. */
#pragma once

#include "bases.h"

struct outlet {
	struct sink sink;
	struct chunks *chunks;
	enum chunk_kind kind; /* CHUNK_MEMORY or CHUNK_DISK */
	const char *title;    /* of the stream, for errors */
};

struct outlet outlet_make(struct chunks *chunks, enum chunk_kind kind, const char *title);

/* It lasts as long as the process. The stream, its title and the log are set first. */
struct intake {
	struct chunks chunks;
	const char *title;
	struct checkpoint checkpoint;
	struct bases bases;
	struct draft disk, memory; /* each is closed if the sandbox has none */
	int log;		   /* -1 unless this is a migration */
};

/* Reads the manifest, checks the bases and makes the layers. ROOTFS is as for bases_move_root(). */
int intake_begin(struct intake *intake, int directory, const char *rootfs, struct error *err);

/* Reads data up to an END, and then the state. Returns 1 if it has stopped at a PROCEED before. */
int intake_go_on(struct intake *intake, struct error *err);
