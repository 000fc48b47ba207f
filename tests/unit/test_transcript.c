/* What the log keeps of a stream, and how it shares out its size. */
#include "test.h"

#include <fcntl.h>

#include "lines.h"
#include "session_pair.h"

#define PART_BYTES (16 * KIB)

static struct record record = { .id = "00000000000000000000",
				.config = { .name = "box", .log_bytes = 32 * MIB } };
static struct events *const events = &pair.sandbox.events;
static struct transcript transcript = { .task = 7 };

static void open_log(void)
{
	static struct task task = { .id = 7, .sent = true };

	pair_begin();
	pair.sandbox.tasks.items[pair.sandbox.tasks.count++] = &task;
	enter_scratch_directory();
	setenv("VMM_HOME", "state", true);
	SUCCEEDS(events_open(events, &record, &problem));
}

/* The records of one event. They last until the next call. */
static json_t *read_log(const char *event)
{
	static json_t *records;
	AUTO_CLOSE_LINES struct lines lines;
	struct line line;

	json_decref(records);
	records = json_array();
	SUCCEEDS(lines_open(&lines, record_open_log(&record, O_RDONLY, &problem), MIB, &problem));
	while (lines_next(&lines, &line, &problem) > 0) {
		json_auto_t *object = json_loads(line.text, 0, NULL);

		REQUIRE(object);
		if (strcmp(json_string_value(json_object_get(object, "event")), event) == 0)
			json_array_append(records, object);
	}
	return records;
}

static const char *text_in(const json_t *records, size_t index, const char *key)
{
	return json_string_value(json_object_get(json_array_get(records, index), key));
}

static void add(const char *text)
{
	transcript_add(&transcript, (const uint8_t *)text, strlen(text));
}

static void let_time_pass(void)
{
	transcript.due_ns = MIN(transcript.due_ns, 1);
	transcript_flush(&transcript, false);
}

TEST_EACH(however_a_stream_comes_its_start_and_its_end_are_kept_and_the_rest_is_counted, 60)
{
	static char stream[6 * PART_BYTES];
	size_t size = random_below(sizeof(stream)), at = 0, kept = 0, gaps = 0;
	size_t largest = 1 + random_below(round % 2 ? 100 : sizeof(stream));
	bool trickles = round % 3 == 0;

	open_log();
	for (size_t i = 0; i < size; i++)
		stream[i] = (char)(' ' + random_below('~' - ' '));
	for (size_t count; at < size; at += count) {
		count = 1 + random_below(MIN(largest, size - at));
		transcript_add(&transcript, (uint8_t *)stream + at, count);
		if (trickles)
			let_time_pass();
	}
	transcript_flush(&transcript, true);

	json_t *records = read_log("output");
	at = 0;
	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *skipped = json_object_get(json_array_get(records, i), "skipped");
		const char *text = text_in(records, i, "text");

		at += (size_t)json_integer_value(skipped);
		REQUIRE(memcmp(stream + at, text, strlen(text)) == 0);
		REQUIRE(!skipped || (i && strlen(text) == PART_BYTES));
		at += strlen(text);
		kept += strlen(text);
		gaps += skipped != NULL;
	}
	REQUIRE(at == size && gaps <= 1 && json_array_size(records) <= 65);
	REQUIRE(trickles ? kept <= 2 * PART_BYTES : kept == MIN(size, 2 * PART_BYTES));
}

TEST(output_waits_a_moment_for_more_and_a_character_for_its_rest)
{
	open_log();
	add("a");
	add("b\xe2\x82");
	transcript_flush(&transcript, false);
	REQUIRE(json_array_size(read_log("output")) == 0);
	let_time_pass();
	add("\xac");
	let_time_pass();
	ck_assert_str_eq(text_in(read_log("output"), 0, "text"), "ab");
	ck_assert_str_eq(text_in(read_log("output"), 1, "text"), "\xe2\x82\xac");
	ck_assert_str_eq(text_in(read_log("output"), 1, "source"), "guest");
}

TEST(a_byte_that_is_no_text_is_spelt_out_and_costs_its_neighbours_nothing)
{
	static const uint8_t bytes[] = "\xc3\xa9\0\xff\xed\xa0\x80\n\xf0\x9f";

	open_log();
	transcript_add(&transcript, bytes, sizeof(bytes) - 1);
	transcript_flush(&transcript, true);
	ck_assert_str_eq(text_in(read_log("output"), 0, "text"),
			 "\xc3\xa9\\x00\\xff\\xed\\xa0\\x80\n\\xf0\\x9f");
}

TEST_EACH(any_bytes_make_records_of_a_bounded_size, 8)
{
	static uint8_t bytes[5 * PART_BYTES];

	open_log();
	if (round)
		random_fill(bytes, sizeof(bytes));
	transcript_add(&transcript, bytes, sizeof(bytes));
	transcript_flush(&transcript, true);
	REQUIRE(json_array_size(read_log("output")) == 2 && events->log.size < 12 * PART_BYTES);
}

TEST(a_flood_of_one_kind_leaves_room_for_each_that_is_rarer)
{
	static const enum event floods[] = { EVENT_CONSOLE, EVENT_PROGRAM, EVENT_LOOKUP,
					     EVENT_FAULT };
	static const char *const names[] = { "console", "guest", "network", "machine" };

	record.config.log_bytes = 64 * KIB;
	open_log();
	for (size_t i = 0; i < ARRAY_LEN(floods); i++) {
		for (int count = 0; count < 1000; count++)
			SUCCEEDS(events_record(events, floods[i], NULL, &problem));
		REQUIRE(json_array_size(read_log(events_name(floods[i]))) > 10);
		ck_assert_str_eq(text_in(read_log("log-full"), i, "of"), names[i]);
	}
	REQUIRE(events->log.size < 65 * KIB && json_array_size(read_log("log-full")) == 4);
	SUCCEEDS(events_record(events, EVENT_EXEC, NULL, &problem));
	REQUIRE(json_array_size(read_log("exec")) == 1);
}
