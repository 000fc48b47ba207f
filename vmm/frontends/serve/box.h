/*
 * A sandbox as E2B sees it. Its metadata are its labels, and a few more labels hold the rest.
 *
 * The operator's own sandboxes share the state directory. E2B's routes do not list them, and do
 * nothing that could lose them or their memory.
 */
#pragma once

#include "server.h"

#define BOX_LABEL "vmm.serve."
#define BOX_TEMPLATE BOX_LABEL "template"
#define BOX_ENDING BOX_LABEL "on-timeout"
#define BOX_TIMEOUT BOX_LABEL "timeout-ms"
#define BOX_SAVED BOX_LABEL "saved-ms"
#define BOX_PAUSE_AT BOX_LABEL "pause-at"
#define BOX_NETWORK BOX_LABEL "network"
#define BOX_PORTS BOX_LABEL "ports"
#define BOX_REQUEST BOX_LABEL "request"
#define BOX_SNAPSHOT BOX_LABEL "snapshot"

/* The server names a sandbox with this and so many letters and digits. */
#define BOX_NAME_PREFIX "i"
#define BOX_NAME_LETTERS 20

/* What the SDK takes for the features that a sandbox has. */
#define BOX_ENVD_VERSION "0.5.7"

extern const char *const box_endings[];

#define AUTO_CLOSE_BOX __attribute__((cleanup(box_close)))
#define AUTO_UNLOCK __attribute__((cleanup(box_unlock), unused))

/* BOX starts as zero. */
int box_open(struct box *box, const char *name, struct error *err);
void box_close(struct box *box);

/* Fills all but its handle. */
void box_read(struct box *box, const struct vmm_info *info);
int box_refresh(struct box *box, struct error *err);

/* The value, or NULL. */
const char *box_label(const char *const *labels, const char *key);

/* Whether the server has made it. */
bool box_is_ours(const struct vmm_info *info);

/* It is an error if the operator has made it. ACT is as in "only the operator can ACT". */
int box_check_is_ours(const struct box *box, const char *act, struct error *err);

/* The time to its timeout; if a pause has stopped that, from its waking. 0 if it has none. */
uint64_t box_left_ms(const struct box *box);

/* As E2B lists it. */
json_t *box_describe(const struct server *server, const struct vmm_info *info);

/* As E2B answers a creation: with its tokens. */
json_t *box_grant(const struct server *server, const struct box *box);

pthread_mutex_t *box_lock(struct server *server, const char *name);
void box_unlock(pthread_mutex_t **lock);

/* It is an error if it is paused. */
int box_check_runs(const struct box *box, struct error *err);
