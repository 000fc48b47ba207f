/* A sandbox's log: signed JSON Lines, which outlive it. Only events_record() writes there. */
#pragma once

#include "audit_log.h"
#include "json_text.h"
#include "sinks.h"

#define EVENTS_FORMAT 2

/* The table in events.c gives each its name, its source, and its share of the log's size. */
enum event {
	EVENT_CREATE,
	EVENT_START,
	EVENT_READY,
	EVENT_REBOOT,
	EVENT_STOP,
	EVENT_STOPPED,
	EVENT_CRASHED,
	EVENT_LOST,
	EVENT_UPDATE,
	EVENT_EXPIRED,
	EVENT_REMOVED,
	EVENT_EXEC,
	EVENT_COPY,
	EVENT_SIGNAL,
	EVENT_LIMIT,
	EVENT_EXIT,
	EVENT_STRAIN,
	EVENT_FAULT,
	EVENT_WRITE_FAILED,
	EVENT_CONSOLE,
	EVENT_LOG_FULL,
	EVENT_LOOKUP,
	EVENT_CONNECT,
	EVENT_FLOW,
	EVENT_DROPPED,
	EVENT_FLOOD,
	EVENT_NETWORK_CLOSED,
	EVENT_NO_NETWORK,
	EVENT_SECRET_WITHHELD,
	EVENT_SNAPSHOT,
	EVENT_SLEEP,
	EVENT_WAKE,
	EVENT_MIGRATE,
	EVENT_MIGRATED,
	EVENT_ARRIVED,
	EVENT_SAVE_FAILED,
	EVENT_SAVE,
	EVENT_INPUTS,
	EVENT_DIGEST,
	EVENT_JAIL,
	EVENT_VIOLATION,
	EVENT_OUTPUT,
	EVENT_PROGRAM,
	EVENT_COPIED,
	EVENT_USAGE,
	EVENT_COPY_FAILED,
	EVENT_REMOVE,
	EVENT_FILE,
	EVENT_DIAL,
	EVENT_ARRANGE,
	EVENT_CALL_REFUSED,
};

struct events {
	const struct record *record;
	struct audit_log log;
	struct sinks sinks;
	unsigned full_budgets; /* A bit for each share of the log that has been used up. */
	bool has_failed;       /* A record could not be written. It is cleared at the next boot. */
	struct error failure;
	json_t *held; /* Each is an event and its details. It is NULL unless events are held. */
};

static inline bool events_are_open(const struct events *events)
{
	return events->log.fd >= 0;
}

int events_open(struct events *events, const struct record *record, struct error *err);

/*
 * These are for a spare, whose log begins only with its claim. Until then, what the host has seen
 * of its start is kept, and other events are dropped. The second function writes what was kept.
 */
void events_hold(struct events *events, const struct record *record);
int events_release(struct events *events, struct error *err);

/*
 * Takes DETAILS, an object or NULL. ERR is NULL for what has happened already, or must happen
 * whether or not it can be written down.
 */
int events_record(struct events *events, enum event event, json_t *details, struct error *err);

/* Likewise, for an event that has only a reason. */
void events_record_reason(struct events *events, enum event event, const char *reason);

/* Logs that a limit was reached. Takes TASK, the id of the task that reached it, or NULL. */
void events_record_limit(struct events *events, const char *limit, json_t *task);

/* These two log a forbidden or a refused system call by the jailed PROCESS. */
void events_record_violation(struct events *events, const char *process, const char *reason);
void events_record_refused_call(struct events *events, const char *process, const char *call);

/* Whether the event's share of the log has space left. A guest can cause some events at will. */
bool events_have_room(struct events *events, enum event event);

const char *events_name(enum event event);

json_t *events_name_variables(const char *const *environment);

/* Returns the record's options that are set, as a JSON object. */
json_t *events_describe(const struct record *record);
