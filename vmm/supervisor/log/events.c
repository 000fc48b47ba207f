#include "events.h"

#include "clock.h"
#include "option_json.h"

#define MAX_HELD 256

/*
 * An event that a guest can cause at will is dropped once the log has reached a part of its size.
 * The easier it is to cause, the smaller that part, so a flood leaves room for all that is rarer.
 */
enum budget {
	BUDGET_NONE,
	BUDGET_MACHINE,
	BUDGET_NETWORK,
	BUDGET_GUEST,
	BUDGET_CONSOLE,
};

static const struct {
	const char *name;
	unsigned eighths;
} budgets[] = {
	[BUDGET_MACHINE] = { "machine", 8 },
	[BUDGET_NETWORK] = { "network", 7 },
	[BUDGET_GUEST] = { "guest", 4 },
	[BUDGET_CONSOLE] = { "console", 2 },
};

static const struct {
	const char *name;
	bool is_from_guest; /* The guest has reported it, and the host cannot check it. */
	enum budget budget;
} kinds[] = {
	[EVENT_CREATE] = { "create", false, BUDGET_NONE },
	[EVENT_START] = { "start", false, BUDGET_NONE },
	[EVENT_READY] = { "ready", false, BUDGET_MACHINE },
	[EVENT_REBOOT] = { "reboot", false, BUDGET_MACHINE },
	[EVENT_STOP] = { "stop", false, BUDGET_NONE },
	[EVENT_STOPPED] = { "stopped", false, BUDGET_NONE },
	[EVENT_CRASHED] = { "crashed", false, BUDGET_NONE },
	[EVENT_LOST] = { "lost", false, BUDGET_NONE },
	[EVENT_UPDATE] = { "update", false, BUDGET_NONE },
	[EVENT_EXPIRED] = { "expired", false, BUDGET_NONE },
	[EVENT_REMOVED] = { "removed", false, BUDGET_NONE },
	[EVENT_EXEC] = { "exec", false, BUDGET_NONE },
	[EVENT_COPY] = { "copy", false, BUDGET_NONE },
	[EVENT_SIGNAL] = { "signal", false, BUDGET_NONE },
	[EVENT_LIMIT] = { "limit", false, BUDGET_NONE },
	[EVENT_EXIT] = { "exit", true, BUDGET_NONE },
	[EVENT_STRAIN] = { "strain", true, BUDGET_GUEST },
	[EVENT_FAULT] = { "fault", false, BUDGET_MACHINE },
	[EVENT_WRITE_FAILED] = { "write-failed", false, BUDGET_NONE },
	[EVENT_CONSOLE] = { "console", true, BUDGET_CONSOLE },
	[EVENT_LOG_FULL] = { "log-full", false, BUDGET_NONE },
	[EVENT_LOOKUP] = { "lookup", false, BUDGET_NETWORK },
	[EVENT_CONNECT] = { "connect", false, BUDGET_NETWORK },
	[EVENT_FLOW] = { "flow", false, BUDGET_NETWORK },
	[EVENT_DROPPED] = { "dropped", false, BUDGET_NETWORK },
	[EVENT_FLOOD] = { "flood", false, BUDGET_NONE },
	[EVENT_NETWORK_CLOSED] = { "network-closed", false, BUDGET_MACHINE },
	[EVENT_NO_NETWORK] = { "no-network", true, BUDGET_GUEST },
	[EVENT_SECRET_WITHHELD] = { "secret-withheld", false, BUDGET_NETWORK },
	[EVENT_SNAPSHOT] = { "snapshot", false, BUDGET_NONE },
	[EVENT_SLEEP] = { "sleep", false, BUDGET_MACHINE },
	[EVENT_WAKE] = { "wake", false, BUDGET_MACHINE },
	[EVENT_MIGRATE] = { "migrate", false, BUDGET_NONE },
	[EVENT_MIGRATED] = { "migrated", false, BUDGET_NONE },
	[EVENT_ARRIVED] = { "arrived", false, BUDGET_NONE },
	[EVENT_SAVE_FAILED] = { "save-failed", false, BUDGET_MACHINE },
	[EVENT_SAVE] = { "save", false, BUDGET_NONE },
	[EVENT_INPUTS] = { "inputs", false, BUDGET_MACHINE },
	[EVENT_DIGEST] = { "digest", false, BUDGET_MACHINE },
	[EVENT_JAIL] = { "jail", false, BUDGET_MACHINE },
	[EVENT_VIOLATION] = { "violation", false, BUDGET_MACHINE },
	[EVENT_OUTPUT] = { "output", true, BUDGET_GUEST },
	[EVENT_PROGRAM] = { "program", true, BUDGET_GUEST },
	[EVENT_COPIED] = { "copied", false, BUDGET_NONE },
	[EVENT_USAGE] = { "usage", false, BUDGET_MACHINE },
	[EVENT_COPY_FAILED] = { "copy-failed", false, BUDGET_NONE },
	[EVENT_REMOVE] = { "remove", false, BUDGET_NONE },
	[EVENT_FILE] = { "file", false, BUDGET_NONE },
	[EVENT_ARRANGE] = { "arrange", false, BUDGET_NONE },
	[EVENT_DIAL] = { "dial", false, BUDGET_NONE },
	[EVENT_CALL_REFUSED] = { "call-refused", false, BUDGET_MACHINE },
};

int events_open(struct events *events, const struct record *record, struct error *err)
{
	events->record = record;
	if (audit_log_open(&events->log, record, &events->failure) == 0)
		return 0;
	*err = events->failure;
	return -1;
}

/* Several sandboxes may share a sink, so if there is a sink, each record names its sandbox. */
static json_t *begin_object(const struct record *record, enum event event)
{
	char time[CLOCK_TEXT_BYTES];

	clock_format(clock_wall_ms(), time);
	return json_pack("{ss ss ss so*}", "time", time, "event", kinds[event].name, "source",
			 kinds[event].is_from_guest ? "guest" : "host", "sandbox",
			 record->config.audit_sinks
				 ? json_sprintf("%s.%s", record->config.name, record->id)
				 : NULL);
}

static int cannot_write(const struct record *record, struct error *err)
{
	return fail_errno(err, "cannot write the log of %s in " HOME_IN_WORDS, record->config.name);
}

static int write_line(struct events *events, enum event event, json_t *details, struct error *err)
{
	const struct record *record = events->record;
	json_auto_t *object = begin_object(record, event);

	if (details)
		json_object_update(object, details);
	AUTO_FREE char *text = json_dumps(object, JSON_SAFELY | JSON_COMPACT);
	size_t open_bytes = text ? strlen(text) - strlen("}") : 0;
	AUTO_FREE char *line = text ? malloc(open_bytes + SEAL_MAX_BYTES) : NULL;
	if (!line)
		return fail(err, "out of memory");
	ssize_t size = audit_log_append(&events->log, memcpy(line, text, open_bytes), open_bytes);
	if (size < 0)
		return cannot_write(record, err);
	if (sinks_send(&events->sinks, record->config.audit_sinks, line, (size_t)size, err) < 0)
		return -1;
	return record_is_active(record) && audit_log_reserve(&events->log) < 0
		       ? cannot_write(record, err)
		       : 0;
}

static int append(struct events *events, enum event event, json_t *details)
{
	int result = write_line(events, event, details, &events->failure);

	events->has_failed |= result < 0;
	return result;
}

const char *events_name(enum event event)
{
	return kinds[event].name;
}

bool events_have_room(struct events *events, enum event event)
{
	enum budget budget = kinds[event].budget;
	unsigned bit = 1U << budget;

	if (!budget || !events_are_open(events) ||
	    events->log.size < events->record->config.log_bytes / 8 * budgets[budget].eighths) {
		events->full_budgets &= ~bit;
		return true;
	}
	json_auto_t *details =
		events->full_budgets & bit ? NULL : json_pack("{ss}", "of", budgets[budget].name);
	if (details)
		append(events, EVENT_LOG_FULL, details);
	events->full_budgets |= bit;
	return false;
}

void events_hold(struct events *events, const struct record *record)
{
	events->record = record;
	events->held = json_array();
}

int events_release(struct events *events, struct error *err)
{
	json_auto_t *held = events->held;

	events->held = NULL;
	for (size_t i = 0; i < json_array_size(held); i++) {
		const json_t *pair = json_array_get(held, i);
		json_t *details = json_array_get(pair, 1);

		if (events_record(events, (enum event)json_integer_value(json_array_get(pair, 0)),
				  json_is_null(details) ? NULL : json_incref(details), err) < 0)
			return -1;
	}
	return 0;
}

static bool describes_start(enum event event)
{
	return event == EVENT_INPUTS || event == EVENT_DIGEST || event == EVENT_JAIL ||
	       event == EVENT_READY || event == EVENT_FAULT || event == EVENT_CALL_REFUSED;
}

int events_record(struct events *events, enum event event, json_t *details, struct error *err)
{
	json_auto_t *taken = details;

	if (events->held && !events_are_open(events)) {
		if (describes_start(event) && json_array_size(events->held) < MAX_HELD)
			json_array_append_new(events->held, json_pack("[i O?]", event, taken));
		return 0;
	}
	if (!events_have_room(events, event) ||
	    (events_are_open(events) && append(events, event, taken) == 0))
		return 0;
	if (err)
		*err = events->failure;
	return -1;
}

void events_record_reason(struct events *events, enum event event, const char *reason)
{
	events_record(events, event, json_pack("{so}", "reason", json_text(reason)), NULL);
}

void events_record_limit(struct events *events, const char *limit, json_t *task)
{
	events_record(events, EVENT_LIMIT, json_pack("{so* ss}", "task", task, "limit", limit),
		      NULL);
}

void events_record_violation(struct events *events, const char *process, const char *reason)
{
	events_record(events, EVENT_VIOLATION,
		      json_pack("{ss so}", "process", process, "reason", json_text(reason)), NULL);
}

void events_record_refused_call(struct events *events, const char *process, const char *call)
{
	events_record(events, EVENT_CALL_REFUSED,
		      json_pack("{ss ss}", "process", process, "call", call), NULL);
}

/* Only the names are logged, since the values may be secrets. */
json_t *events_name_variables(const char *const *environment)
{
	json_t *names = json_array();

	FOR_EACH_TEXT (item, environment) {
		AUTO_FREE char *name = strndup(*item, strcspn(*item, "="));

		json_array_append_new(names, json_text(name));
	}
	return names;
}

json_t *events_describe(const struct record *record)
{
	json_t *options = json_object();

	FOR_EACH_OPTION_IN (option, config_options) {
		const union option_value *value = option_value(option, &record->config);

		if (option->is_stored && value->number)
			json_object_set_new(options, option->member, option_to_json(option, value));
	}
	if (record->image_digest)
		json_object_set_new(options, "image_digest", json_text(record->image_digest));
	return options;
}
