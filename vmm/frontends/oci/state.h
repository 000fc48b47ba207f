/*
 * A container has a directory under --root, with its state, a copy of its config.json and its
 * shim's socket. Once there is a shim, only that writes the state.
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
	json_t *state; /* the OCI's members, and ours for what delete must remove */
};

#define AUTO_CLOSE_CONTAINER __attribute__((cleanup(state_close)))

/* Close the container even if these fail. One that does not exist is VMM_ERROR_NOT_FOUND. */
int state_make(struct container *container, const char *root, const char *id, struct error *err);
int state_open(struct container *container, const char *root, const char *id, struct error *err);
void state_close(struct container *container);

/* Reads the state again, and sets VMM_HOME to the container's. */
int state_load(struct container *container, struct error *err);

/* Merges CHANGES, an object that it frees, into the state, and writes that. */
int state_update(struct container *container, json_t *changes, struct error *err);

/* Returns a member of the state, or NULL. */
const char *state_text(const struct container *container, const char *name);

/* Replaces the file NAME by a rename. */
int state_write_file(int directory, const char *name, const char *text, struct error *err);

/*
 * The start time tells a process from a later one with the same pid. It is 0 if the process has
 * ended.
 */
uint64_t state_start_time(pid_t pid);

/* Returns a pidfd, or -1 if the container has no live shim. */
int state_open_shim(const struct container *container);

/* Returns the OCI status, such as "running". */
const char *state_status(const struct container *container);

/* Fails unless the status is one of WANTED, which has spaces between them. */
int state_expect(const struct container *container, const char *wanted, struct error *err);

/* Returns the state in the OCI's form. STATUS overrides the real status unless it is NULL. */
json_t *state_describe(const struct container *container, const char *status);

/* Returns NULL on failure. */
struct vmm_sandbox *state_open_sandbox(const struct container *container, struct error *err);
