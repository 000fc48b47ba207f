#include "transcript.h"

#include "clock.h"
#include "notify.h"
#include "scatter.h"
#include "text.h"

#define PART_BYTES SESSION_TRANSCRIPT_BYTES
#define LEAST_COST_BYTES 256 /* What a record counts as, so that a trickle makes few. */
#define DELAY_MS 1000

/* The size of the UTF-8 character that starts with this byte. */
static size_t width_of(uint8_t first)
{
	return first < 0xc0 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

/* The size of BYTES without a last character whose rest is still to come. */
static size_t whole_part(const uint8_t *bytes, size_t size)
{
	for (size_t back = 1; back <= MIN(size, 3); back++)
		if (width_of(bytes[size - back]) > back)
			return size - back;
	return size;
}

static void report(struct transcript *transcript, bool is_last)
{
	static struct session_output output;
	static uint8_t bytes[PART_BYTES];
	struct ring *held = &transcript->held;
	struct iovec span[2];
	const struct scatter all = { span, ring_span(held, 0, held->used, span), held->used };

	scatter_read(&all, 0, bytes, all.size);
	size_t size = is_last ? all.size : whole_part(bytes, all.size);
	output.is_stderr = transcript->is_stderr;
	output.skipped_bytes = transcript->skipped_bytes;
	text_escape(output.text, sizeof(output.text), bytes, size, TEXT_KEEP_ALL);
	if (size)
		notify(SESSION_TASK_OUTPUT, transcript->task, &output,
		       offsetof(struct session_output, text) + strlen(output.text) + 1);
	ring_drop(held, size);
	transcript->spent_bytes += MAX(all.size, LEAST_COST_BYTES);
	transcript->skipped_bytes = transcript->due_ns = 0;
}

void transcript_add(struct transcript *transcript, const uint8_t *bytes, size_t size)
{
	struct ring *held = &transcript->held;

	if (!held->data && size && (held->data = malloc(PART_BYTES)))
		held->capacity = PART_BYTES;
	if (!held->data || !size)
		return;
	if (transcript->spent_bytes < PART_BYTES) {
		size_t room = PART_BYTES - MIN(PART_BYTES, transcript->spent_bytes + held->used);
		size_t taken = MIN(size, room);

		ring_push(held, bytes, taken);
		transcript->due_ns = transcript->due_ns ?: clock_after_ms(DELAY_MS);
		if (taken < room)
			return;
		report(transcript, false);
		bytes += taken;
		size -= taken;
	}
	size_t kept = MIN(size, PART_BYTES), dropped = kept - MIN(kept, ring_free_bytes(held));
	transcript->skipped_bytes += size - kept + dropped;
	ring_drop(held, dropped);
	ring_push(held, bytes + size - kept, kept);
}

void transcript_flush(struct transcript *transcript, bool is_last)
{
	if (transcript->held.used &&
	    (is_last || (transcript->due_ns && clock_now_ns() >= transcript->due_ns)))
		report(transcript, is_last);
	if (!is_last)
		return;
	free(transcript->held.data);
	transcript->held = (struct ring){ 0 };
}
