/*
 * A sandbox as E2B sees it. Its metadata are its labels, and a few more labels hold the rest.
 *
 * The operator's own sandboxes share the state directory. E2B's routes do not list them, and do
 * nothing that could lose them or their memory.
 */
#pragma once

#include "server.h"

#define SANDBOX_LABEL "vmm.serve."
#define SANDBOX_TEMPLATE SANDBOX_LABEL "template"
#define SANDBOX_ON_TIMEOUT SANDBOX_LABEL "on-timeout"
#define SANDBOX_TIMEOUT SANDBOX_LABEL "timeout-ms"
#define SANDBOX_SAVED SANDBOX_LABEL "saved-ms"
#define SANDBOX_PAUSE_AT SANDBOX_LABEL "pause-at"
#define SANDBOX_NETWORK SANDBOX_LABEL "network"
#define SANDBOX_PORTS SANDBOX_LABEL "ports"
#define SANDBOX_REQUEST SANDBOX_LABEL "request"
#define SANDBOX_SNAPSHOT SANDBOX_LABEL "snapshot"

/* The server's sandboxes are named with this prefix and so many random letters and digits. */
#define SANDBOX_NAME_PREFIX "i"
#define SANDBOX_NAME_LETTERS 20

/* The SDK decides from this version of E2B's agent which features it may use. */
#define SANDBOX_ENVD_VERSION "0.5.7"

extern const char *const timeout_actions[];

#define AUTO_CLOSE_SANDBOX __attribute__((cleanup(sandbox_close)))
#define AUTO_UNLOCK __attribute__((cleanup(sandbox_unlock), unused))

/* SANDBOX starts as zero. */
int sandbox_open(struct sandbox *sandbox, const char *name, struct error *err);
void sandbox_close(struct sandbox *sandbox);

/* Fills every member but the handle. */
void sandbox_read(struct sandbox *sandbox, const struct vmm_info *info);
int sandbox_refresh(struct sandbox *sandbox, struct error *err);

/* Whether the server has made this sandbox or snapshot. */
bool sandbox_is_ours(const struct vmm_info *info);
bool sandbox_is_our_snapshot(const struct vmm_snapshot_info *snapshot);

/* Fails if the operator has made it. ACT completes "only the operator can ACT". */
int sandbox_check_is_ours(const struct sandbox *sandbox, const char *act, struct error *err);

/*
 * Returns the time to its timeout, or if it is paused the time that it will have on waking. 0 means
 * no timeout.
 */
uint64_t sandbox_left_ms(const struct sandbox *sandbox);

/* Returns the sandbox as E2B lists it. */
json_t *sandbox_describe(const struct server *server, const struct vmm_info *info);

/* Returns the response to a creation or a connect, which has the sandbox's tokens. */
json_t *sandbox_describe_access(const struct server *server, const struct sandbox *sandbox);

pthread_mutex_t *sandbox_lock(struct server *server, const char *name);
void sandbox_unlock(pthread_mutex_t **lock);

/* Fails if it is paused. */
int sandbox_check_runs(const struct sandbox *sandbox, struct error *err);
