/* The snapshot store. Each snapshot is a directory with a checkpoint and its layers. */
#pragma once

#include "checkpoint.h"

/* Opens its directory. A missing snapshot is VMM_ERROR_NOT_FOUND. */
int snapshot_open(const char *name, struct error *err);

/* Returns the snapshot's directory. checkpoint_free() must follow, even on failure. */
int snapshot_load(const char *name, struct checkpoint *checkpoint, struct error *err);

int snapshot_remove(const char *name, struct error *err);

/* A snapshot that is being made, under a hidden name. It is garbage once nobody has it open. */
struct snapshot_draft {
	int store, fd;
	char hidden[1 + HOME_ID_LENGTH + 1];
};

#define AUTO_END_DRAFT __attribute__((cleanup(snapshot_end_draft)))

/* Checks that NAME, unless NULL, is free. snapshot_end_draft() must follow, even on failure. */
int snapshot_begin_draft(struct snapshot_draft *draft, const char *name, struct error *err);

int snapshot_publish(struct snapshot_draft *draft, const char *name, struct error *err);

/* Removes the draft, unless it has been published. */
void snapshot_end_draft(struct snapshot_draft *draft);
