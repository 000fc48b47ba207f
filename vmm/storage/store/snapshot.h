/* The store of snapshots. Each is a directory that has its name, a checkpoint and its layers. */
#pragma once

#include "checkpoint.h"

/* Its absence is VMM_ERROR_NOT_FOUND. */
int snapshot_open(const char *name, struct error *err);

/* Returns its directory. checkpoint_free() must follow, even on failure. */
int snapshot_load(const char *name, struct checkpoint *checkpoint, struct error *err);

int snapshot_remove(const char *name, struct error *err);

/* A directory that has no name yet. It is garbage as soon as nobody has it open. */
struct snapshot_draft {
	int store, fd;
	char hidden[1 + HOME_ID_LENGTH + 1];
};

#define AUTO_END_DRAFT __attribute__((cleanup(snapshot_end_draft)))

/* NAME, which may be NULL, is only checked to be free. The draft must be ended, even on failure. */
int snapshot_begin_draft(struct snapshot_draft *draft, const char *name, struct error *err);

int snapshot_publish(struct snapshot_draft *draft, const char *name, struct error *err);

/* Removes it, unless it has been published. */
void snapshot_end_draft(struct snapshot_draft *draft);
