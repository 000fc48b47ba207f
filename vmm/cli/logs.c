/* vmm logs, which is also vmm audit show. */
#include "cli.h"
#include "clock.h"
#include "json_text.h"
#include "quantity.h"

struct reader {
	const struct invocation *invocation;
	char since[CLOCK_TEXT_BYTES]; /* This is a prefix of a time in the log's format, or "". */
	uint64_t task;
	bool has_filter;
};

static const char *text_of(const json_t *event, const char *key)
{
	return json_string_value(json_object_get(event, key)) ?: "?";
}

/* Prints the three common members, and then all but the signature's as NAME=JSON. */
static void print_for_people(json_t *event)
{
	static const char *const common[] = { "time", "source", "event" };
	static const char *const seal[] = { "sandbox", "seq",	    "key",
					    "hash",    "signature", "signatures" };
	const char *key;
	json_t *value;

	FOR_EACH (name, common) {
		const char *text = text_of(event, *name);
		char safe[64] = "";

		text_append_escaped(safe, sizeof(safe), text, strlen(text));
		printf("%s%-5s", name == common ? "" : " ", safe);
		json_object_del(event, *name);
	}
	FOR_EACH (name, seal)
		json_object_del(event, *name);
	json_object_foreach (event, key, value) {
		if (json_is_null(value) || (json_is_array(value) && !json_array_size(value)))
			continue;
		printf(" %s=", key);
		json_dumpf(value, stdout, JSON_SAFELY | JSON_COMPACT | JSON_ENCODE_ANY);
	}
	putchar('\n');
}

/* Each item of LISTS is a comma-separated list of names. */
static bool is_listed(const char *const *lists, const char *name)
{
	FOR_EACH_TEXT (list, lists) {
		for (const char *item = *list; *item; item += strspn(item, ", ")) {
			size_t size = strcspn(item, ", ");

			if (size == strlen(name) && strncmp(item, name, size) == 0)
				return true;
			item += size;
		}
	}
	return false;
}

static bool is_wanted(const struct reader *reader, const json_t *event)
{
	const struct log_filter *filter = &reader->invocation->filter;
	const json_t *task = json_object_get(event, "task");

	return (!filter->events || is_listed(filter->events, text_of(event, "event"))) &&
	       (!filter->source || strcmp(filter->source, text_of(event, "source")) == 0) &&
	       (!filter->task || (task && (uint64_t)json_integer_value(task) == reader->task)) &&
	       strcmp(text_of(event, "time"), reader->since) >= 0;
}

static bool print_event(void *context, const char *line)
{
	const struct reader *reader = context;
	const struct invocation *invocation = reader->invocation;
	bool is_as_stored = invocation->json && !reader->has_filter;
	json_auto_t *event = is_as_stored ? NULL : json_loads(line, 0, NULL);

	if (!is_as_stored && !json_is_object(event))
		say("warning: a line of the log is damaged");
	else if (is_as_stored || (invocation->json && is_wanted(reader, event)))
		puts(line);
	else if (is_wanted(reader, event))
		print_for_people(event);
	return !invocation->follow || fflush(stdout) == 0;
}

static bool parse_since(const char *text, char since[CLOCK_TEXT_BYTES])
{
	static const char shape[] = "0000-00-00T00:00:00.000";
	uint64_t ago_ms, now_ms = clock_wall_ms();
	size_t size = 0;

	if (quantity_parse_duration(text, &ago_ms)) {
		clock_format(now_ms - MIN(now_ms, ago_ms), since);
		return true;
	}
	for (; text[size] && shape[size]; size++) {
		since[size] = (char)(text[size] == ' ' ? 'T' : text[size]);
		if (shape[size] == '0' ? !strchr("0123456789", text[size])
				       : since[size] != shape[size])
			break;
	}
	since[size] = '\0';
	return size >= strlen("0000-00-00") && (!text[size] || strcmp(text + size, "Z") == 0);
}

int command_logs(struct invocation *invocation)
{
	const struct log_filter *filter = &invocation->filter;
	struct reader reader = { invocation, .has_filter = filter->events || filter->source ||
							   filter->task || filter->since };
	struct vmm_error error;

	if (filter->source && strcmp(filter->source, "host") != 0 &&
	    strcmp(filter->source, "guest") != 0)
		return say("--source is host or guest, not '%s'", filter->source);
	if (filter->since && !parse_since(filter->since, reader.since))
		return say("--since '%s' is not a duration, such as 10m, or a time in UTC, such as "
			   "2030-01-31T08:00",
			   filter->since);
	if (filter->task && !cli_parse_task_id(filter->task, &reader.task))
		return STATUS_FAILED;
	return say_result(vmm_logs(invocation->operands[0],
				   invocation->follow ? VMM_LOGS_FOLLOW : 0, print_event, &reader,
				   &error),
			  &error);
}
