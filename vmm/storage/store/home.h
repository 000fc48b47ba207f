/*
 * The state directory:
 *
 *   sandboxes/NAME/     record.h says what is in it
 *   volumes/NAME.ext4
 *   images/             image.h says what is in it
 *   snapshots/NAME/     snapshot.h says what is in it
 *   logs/NAME.ID.jsonl
 *   keys/               the key that signs them
 *   digests/            a cache of those of kernels and roots
 *   notices/            an empty file for each piece of advice that has been given
 *   ssh/                the key that sandboxes accept
 *
 * A sandbox or a volume that is being made or removed has a name that starts with a dot, and its
 * maker holds a shared flock() on the directory above. So whoever gets the exclusive lock may
 * remove all such names, but for those whose makers hold an flock() on the thing itself.
 */
#pragma once

#include <limits.h>

#include "error.h"

#define HOME_SANDBOXES "sandboxes"
#define HOME_VOLUMES "volumes"
#define HOME_IMAGES "images"
#define HOME_SNAPSHOTS "snapshots"
#define HOME_LOGS "logs"
#define HOME_KEYS "keys"
#define HOME_DIGESTS "digests"
#define HOME_SSH "ssh"
#define HOME_NOTICES "notices"
#define HOME_LOG_SUFFIX ".jsonl"
#define HOME_IN_WORDS "the state directory (VMM_HOME says where)"

#define HOME_NAME_MAX 63
#define HOME_ID_LENGTH 20
#define HOME_LOCK_MS 30000

/* $VMM_HOME or its default, which is made if it is missing. */
int home_find(char path[PATH_MAX], struct error *err);

/* Opens one of the parts, which only its owner may enter. */
int home_open(const char *part, struct error *err);

/* KIND is for the error: "sandbox", "volume", "snapshot" or "network". */
int home_check_name(const char *kind, const char *name, struct error *err);

/* Whether the user has not been told of SUBJECT before. It remembers that, if it can. */
bool home_is_first_time(const char *subject);

/* Later ids sort after earlier ones. */
void home_new_id(char id[HOME_ID_LENGTH + 1]);

/* The shared lock, until the descriptor that this returns is closed. */
int home_begin_change(int part, struct error *err);

/* Removes what was left half made or half removed. What NFS still keeps is left for next time. */
int home_sweep(const char *part, struct error *err);

typedef int home_visit_fn(void *context, int part, const char *name, struct error *err);

/* Visits in order each name that does not start with a dot, until a visit fails. */
int home_walk(const char *part, home_visit_fn *visit, void *context, struct error *err);
