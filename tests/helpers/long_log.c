/* long_log COUNT: writes the finished log of a sandbox "long", with so many records. */
#include "events.h"

int main(int count, char **words)
{
	const struct record record = { .id = "00000000000000000000",
				       .state = VMM_STATE_STOPPED,
				       .config = { .name = "long", .log_bytes = VMM_UNLIMITED } };
	struct events events = { .log.fd = -1 };
	uint64_t records;
	struct error err;

	if (count != 2 || !text_to_number(words[1], UINT64_MAX, &records) ||
	    events_open(&events, &record, &err) < 0)
		return EXIT_FAILURE;
	for (uint64_t pid = 1; pid < records; pid++)
		events_record(&events, EVENT_PROGRAM,
			      json_pack("{so ss s[ssss]}", "pid", json_count(pid), "path",
					"/usr/bin/gcc", "arguments", "gcc", "-O2", "-c", "main.c"),
			      NULL);
	events_record(&events, EVENT_REMOVED, NULL, NULL);
	return events.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
