/*
 * A sandbox as E2B sees it. Its metadata are its labels, and a few more labels hold the rest.
 *
 * One that is killed at its timeout has a TTL. One that is paused, or is to be, has none, and
 * `pause-at` instead: from then on the keeper sees to it that the sandbox does not run.
 */
#pragma once

#include "server.h"

#define BOX_LABEL "vmm.serve."
#define BOX_TEMPLATE BOX_LABEL "template"
#define BOX_ENDING BOX_LABEL "on-timeout"
#define BOX_TIMEOUT BOX_LABEL "timeout-ms"
#define BOX_PAUSE_AT BOX_LABEL "pause-at"
#define BOX_NETWORK BOX_LABEL "network"
#define BOX_PORTS BOX_LABEL "ports"

#define BOX_USUAL_TIMEOUT_MS 300000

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
const char *box_label(const struct vmm_info *info, const char *key);

/* As E2B lists it. */
json_t *box_describe(const struct server *server, const struct vmm_info *info);

/* As E2B answers a creation: with its tokens. */
json_t *box_grant(const struct server *server, const struct box *box);

pthread_mutex_t *box_lock(struct server *server, const char *name);
void box_unlock(pthread_mutex_t **lock);

/* The body's `timeout`, or the usual one. */
int box_read_timeout(const struct call *call, uint64_t *timeout_ms, struct error *err);

/* Puts a timeout into a configuration and its labels. The keeper must then be told. */
int box_plan_timeout(enum box_ending ending, uint64_t timeout_ms, struct vmm_config *config,
		     struct texts *labels, struct error *err);

/* It is an error if it is paused. */
int box_check_runs(const struct box *box, struct error *err);

/* These three need the lock, and a box that has been read under it. */
int box_set_timeout(struct server *server, struct box *box, uint64_t timeout_ms, struct error *err);
int box_pause(struct box *box, bool keeps_memory, struct error *err);
int box_resume(struct server *server, struct box *box, uint64_t timeout_ms, struct error *err);
