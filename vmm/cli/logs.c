/* vmm logs. */
#include "cli.h"
#include "json_text.h"

/* Every event has these. The rest follow as NAME=JSON. */
static void print_for_people(json_t *event)
{
	static const char *const common[] = { "time", "source", "event" };
	const char *key;
	json_t *value;

	FOR_EACH (name, common) {
		const char *text = json_string_value(json_object_get(event, *name)) ?: "?";
		char safe[64] = "";

		text_append_escaped(safe, sizeof(safe), text, strlen(text));
		printf("%s%-5s", name == common ? "" : " ", safe);
		json_object_del(event, *name);
	}
	json_object_foreach (event, key, value) {
		if (json_is_null(value) || (json_is_array(value) && !json_array_size(value)))
			continue;
		printf(" %s=", key);
		json_dumpf(value, stdout, JSON_SAFELY | JSON_COMPACT | JSON_ENCODE_ANY);
	}
	putchar('\n');
}

static bool print_event(void *context, const char *line)
{
	const struct invocation *invocation = context;
	json_auto_t *event = invocation->json ? NULL : json_loads(line, 0, NULL);

	if (invocation->json)
		puts(line);
	else if (json_is_object(event))
		print_for_people(event);
	else
		say("warning: a line of the log is damaged");
	return !invocation->follow || fflush(stdout) == 0;
}

int command_logs(struct invocation *invocation)
{
	struct vmm_error error;

	return say_result(vmm_logs(invocation->operands[0],
				   invocation->follow ? VMM_LOGS_FOLLOW : 0, print_event,
				   invocation, &error),
			  &error);
}
