/*
 * A container has a directory under --root, with its state, a copy of its config.json and its
 * keeper's socket. Once there is a keeper, only that writes the state.
 */
#pragma once

#include <sys/types.h>

#include "oci.h"

#define STATE_FORMAT 1
#define STATE_FILE "state.json"
#define STATE_SPEC "config.json"
#define STATE_SOCKET "socket"

struct container {
	const char *id;
	int root, directory;
	json_t *state; /* the OCI's members, and those of ours that say what there is to remove */
};

#define AUTO_CLOSE_CONTAINER __attribute__((cleanup(state_close)))

/* Close the container even if these fail. One that does not exist is VMM_ERROR_NOT_FOUND. */
int state_make(struct container *container, const char *root, const char *id, struct error *err);
int state_open(struct container *container, const char *root, const char *id, struct error *err);
void state_close(struct container *container);

/* Reads the state again, and makes its VMM_HOME ours. */
int state_load(struct container *container, struct error *err);

/* Takes CHANGES, an object. */
int state_update(struct container *container, json_t *changes, struct error *err);

/* NULL if it is not there. */
const char *state_text(const struct container *container, const char *name);

/* Replaces the file NAME by a rename. */
int state_write_file(int directory, const char *name, const char *text, struct error *err);

/* What tells a process from a later one with its number. 0 if it has ended. */
uint64_t state_birth_of(pid_t pid);

/* A pidfd, or -1 if it has none or that has ended. */
int state_open_keeper(const struct container *container);

/* Such as "running". */
const char *state_status(const struct container *container);

/* Fails unless the status is one of WANTED, which has spaces between them. */
int state_expect(const struct container *container, const char *wanted, struct error *err);

/* As the OCI has it. STATUS is NULL for the real one. */
json_t *state_describe(const struct container *container, const char *status);

/* NULL on failure. */
struct vmm_sandbox *state_open_sandbox(const struct container *container, struct error *err);
