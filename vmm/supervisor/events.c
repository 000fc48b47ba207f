#include "events.h"

#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"

static const struct {
	const char *name;
	bool is_guests_word; /* as opposed to what the host saw for itself */
	bool is_rationed;    /* dropped once the log has reached its size */
} kinds[] = {
	[EVENT_CREATE] = { "create", false, false },
	[EVENT_START] = { "start", false, false },
	[EVENT_READY] = { "ready", false, true },
	[EVENT_REBOOT] = { "reboot", false, true },
	[EVENT_STOP] = { "stop", false, false },
	[EVENT_STOPPED] = { "stopped", false, false },
	[EVENT_CRASHED] = { "crashed", false, false },
	[EVENT_LOST] = { "lost", false, false },
	[EVENT_UPDATE] = { "update", false, false },
	[EVENT_EXPIRED] = { "expired", false, false },
	[EVENT_REMOVED] = { "removed", false, false },
	[EVENT_EXEC] = { "exec", false, false },
	[EVENT_COPY] = { "copy", false, false },
	[EVENT_SIGNAL] = { "signal", false, false },
	[EVENT_LIMIT] = { "limit", false, false },
	[EVENT_EXIT] = { "exit", true, false },
	[EVENT_STRAIN] = { "strain", true, true },
	[EVENT_FAULT] = { "fault", false, true },
	[EVENT_CONSOLE] = { "console", true, true },
	[EVENT_LOG_FULL] = { "log-full", false, false },
	[EVENT_LOOKUP] = { "lookup", false, true },
	[EVENT_CONNECT] = { "connect", false, true },
	[EVENT_FLOW] = { "flow", false, true },
	[EVENT_DROPPED] = { "dropped", false, true },
	[EVENT_FLOOD] = { "flood", false, false },
	[EVENT_NETWORK_CLOSED] = { "network-closed", false, true },
	[EVENT_SNAPSHOT] = { "snapshot", false, false },
	[EVENT_SLEEP] = { "sleep", false, true },
	[EVENT_WAKE] = { "wake", false, true },
	[EVENT_MIGRATE] = { "migrate", false, false },
	[EVENT_MIGRATED] = { "migrated", false, false },
	[EVENT_ARRIVED] = { "arrived", false, false },
	[EVENT_SAVE_FAILED] = { "save-failed", false, true },
};

/* A crash may have left the last line unfinished. */
static off_t find_last_whole_line(int fd)
{
	char block[4 * KIB];

	for (off_t end = lseek(fd, 0, SEEK_END), start; end; end = start) {
		start = MAX(end - (off_t)sizeof(block), 0);
		if (end < 0 || fd_read_at(fd, block, (size_t)(end - start), (uint64_t)start) < 0)
			return -1;
		const char *newline = memrchr(block, '\n', (size_t)(end - start));
		if (newline)
			return start + (newline - block) + 1;
	}
	return 0;
}

int events_open(struct events *events, const struct record *record, struct error *err)
{
	AUTO_CLOSE int fd = record_open_log(record, O_RDWR | O_CREAT | O_APPEND, &events->failure);
	off_t size = -1;

	events->record = record;
	if (fd >= 0 && ((size = find_last_whole_line(fd)) < 0 || ftruncate(fd, size) < 0))
		size = fail_errno(&events->failure, "cannot open the log of %s in " HOME_IN_WORDS,
				  record->config.name);
	if (size < 0)
		return fail(err, "%s", events->failure.text);
	events->fd = fd_take(&fd);
	events->size = (uint64_t)size;
	return 0;
}

static int append(struct events *events, enum event event, json_t *details)
{
	char time[CLOCK_TEXT_BYTES];

	clock_format(clock_wall_ms(), time);
	json_auto_t *object = json_pack("{ss ss ss}", "time", time, "event", kinds[event].name,
					"source", kinds[event].is_guests_word ? "guest" : "host");
	if (details)
		json_object_update(object, details);
	AUTO_FREE char *line = json_dumps(object, JSON_SAFELY | JSON_COMPACT);
	if (!line)
		return fail(&events->failure, "out of memory");
	size_t size = strlen(line) + 1;
	line[size - 1] = '\n';
	if (fd_write_all(events->fd, line, size) == 0) {
		events->size += size;
		return 0;
	}
	error_set(&events->failure, errno, "cannot write the log of %s in " HOME_IN_WORDS,
		  events->record->config.name);
	if (ftruncate(events->fd, (off_t)events->size) < 0)
		fd_close(&events->fd);
	return -1;
}

const char *events_name(enum event event)
{
	return kinds[event].name;
}

bool events_have_room(struct events *events)
{
	bool was_full = events->full;

	events->full = events->size >= events->record->config.log_bytes;
	if (events->full && !was_full)
		append(events, EVENT_LOG_FULL, NULL);
	return !events->full;
}

int events_record(struct events *events, enum event event, json_t *details, struct error *err)
{
	json_auto_t *taken = details;

	if (events->fd >= 0 && kinds[event].is_rationed && !events_have_room(events))
		return 0;
	if (events->fd >= 0 && append(events, event, taken) == 0)
		return 0;
	if (err)
		*err = events->failure;
	return -1;
}

json_t *events_describe(const struct record *record)
{
	json_t *options = json_object();

	for (const struct field *field = record_fields; field->name; field++) {
		const char *name = text_after(field->name, "config.");
		const void *value = (const char *)record + field->offset;

		if (!name || !*(const uint64_t *)value)
			continue;
		/* It may hold passwords. */
		if (value == &record->config.cloud_init)
			json_object_set_new(options, name, json_true());
		else if (field->type == FIELD_STRING)
			json_object_set_new(options, name, json_text(*(const char *const *)value));
		else if (field->type == FIELD_LIST)
			json_object_set_new(options, name,
					    json_texts(*(const char *const *const *)value));
		else if (*(const uint64_t *)value == VMM_UNLIMITED)
			json_object_set_new(options, name, json_null());
		else
			json_object_set_new(options, name, json_count(*(const uint64_t *)value));
	}
	if (record->image_digest)
		json_object_set_new(options, "image_digest", json_text(record->image_digest));
	return options;
}
