/*
 * The state directory:
 *
 *   sandboxes/NAME/     record.h says what is in it
 *   volumes/NAME.ext4
 *   images/             image.h says what is in it
 *   snapshots/NAME/     snapshot.h says what is in it
 *   pools/NAME/         pool.h says what is in it
 *   logs/NAME.ID.jsonl
 *   keys/               the key that signs them
 *   digests/            a cache of those of kernels and roots
 *   kernels/            a cache of our kernels as they stand after their boot
 *   notices/            an empty file for each piece of advice that has been given
 *   ssh/                the key that sandboxes accept
 *
 * A sandbox or a volume that is being made or removed has a name that starts with a dot, and the
 * process that does so holds a shared flock() on the directory above. Whoever gets the exclusive
 * lock may therefore remove all such names, except those that are themselves locked with flock().
 */
#pragma once

#include <limits.h>

#include "error.h"

#define HOME_SANDBOXES "sandboxes"
#define HOME_VOLUMES "volumes"
#define HOME_IMAGES "images"
#define HOME_SNAPSHOTS "snapshots"
#define HOME_POOLS "pools"
#define HOME_LOGS "logs"
#define HOME_KEYS "keys"
#define HOME_DIGESTS "digests"
#define HOME_KERNELS "kernels"
#define HOME_SSH "ssh"
#define HOME_NOTICES "notices"
#define HOME_LOG_SUFFIX ".jsonl"
#define HOME_IN_WORDS "the state directory (VMM_HOME says where)"

#define HOME_NAME_MAX 63
#define HOME_ID_LENGTH 20
#define HOME_LOCK_MS 30000

/* Finds $VMM_HOME or its default, and makes the directory if it is missing. */
int home_find(char path[PATH_MAX], struct error *err);

/* For a process that outlives its caller, and must not keep the caller's directory busy. */
int home_leave_working_directory(struct error *err);

/* Opens one of the subdirectories above, and makes sure that only its owner may enter it. */
int home_open(const char *part, struct error *err);

/* KIND is for the error: "sandbox", "volume", "snapshot", "pool" or "network". */
int home_check_name(const char *kind, const char *name, struct error *err);

/* Opens the directory NAME in PART, unless that is -1. A missing one is VMM_ERROR_NOT_FOUND. */
int home_open_named(int part, const char *kind, const char *name, const char *listing_command,
		    struct error *err);

/*
 * Returns true only the first time that it is called for SUBJECT, so that a notice is shown once.
 * If that cannot be recorded, it returns true.
 */
bool home_is_first_time(const char *subject);

/* Makes a unique id. Later ids sort after earlier ones. */
void home_new_id(char id[HOME_ID_LENGTH + 1]);

/* Takes the shared lock. It is held until the returned descriptor is closed. */
int home_begin_change(int part, struct error *err);

/*
 * Removes what was left half made or half removed. Files that NFS still keeps open stay until the
 * next sweep.
 */
int home_sweep(const char *part, struct error *err);

typedef int home_visit_fn(void *context, int part, const char *name, struct error *err);

/* Visits in order each name that does not start with a dot, until a visit fails. */
int home_walk(const char *part, home_visit_fn *visit, void *context, struct error *err);
