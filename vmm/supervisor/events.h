/* A sandbox's log: JSON Lines, which outlives it. Only events_record() writes there. */
#pragma once

#include "json_text.h"
#include "record.h"

#define EVENTS_FORMAT 1

/* events.c says of each whose word it is, and whether a guest can cause it at will. */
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
	EVENT_CONSOLE,
	EVENT_LOG_FULL,
	EVENT_LOOKUP,
	EVENT_CONNECT,
	EVENT_FLOW,
	EVENT_DROPPED,
	EVENT_FLOOD,
	EVENT_NETWORK_CLOSED,
	EVENT_SNAPSHOT,
	EVENT_SLEEP,
	EVENT_WAKE,
	EVENT_MIGRATE,
	EVENT_MIGRATED,
	EVENT_ARRIVED,
	EVENT_SAVE_FAILED,
};

struct events {
	const struct record *record;
	int fd; /* -1 until it is open */
	uint64_t size;
	bool full; /* of the guest's events */
	struct error failure;
};

int events_open(struct events *events, const struct record *record, struct error *err);

/*
 * Takes DETAILS, an object or NULL. ERR is NULL for what has happened already, or must happen
 * whether or not it can be written down.
 */
int events_record(struct events *events, enum event event, json_t *details, struct error *err);

/* Whether it still takes the events that a guest can cause at will. */
bool events_have_room(struct events *events);

const char *events_name(enum event event);

/* The options of a configuration that are set, as details. */
json_t *events_describe(const struct record *record);
