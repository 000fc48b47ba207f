#include "record_writer.h"

#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "checkpoint.h"
#include "text.h"

#define RETRY_MS 1000

/* clang-format off */
#define TEXT(name) { offsetof(struct record_writer, name), sizeof(((struct record_writer *)0)->name), offsetof(struct record, name) }
/* clang-format on */

static const struct text {
	size_t offset, capacity, in_record;
} texts[] = { TEXT(cgroup), TEXT(vsock_file), TEXT(reason),   TEXT(top),
	      TEXT(frozen), TEXT(memory),     TEXT(moved_to), TEXT(rootfs_digest) };

static const char **in_record(const struct record_writer *writer, const struct text *text)
{
	return (void *)((char *)writer->record + text->in_record);
}

static void point_record_at_texts(struct record_writer *writer)
{
	FOR_EACH (text, texts) {
		const char *ours = (char *)writer + text->offset;

		*in_record(writer, text) = ours[0] ? ours : NULL;
	}
}

static void take_over_record(struct record_writer *writer)
{
	FOR_EACH (text, texts)
		snprintf((char *)writer + text->offset, text->capacity, "%s",
			 *in_record(writer, text) ?: "");
	point_record_at_texts(writer);
	writer->record->supervisor_pid = (uint64_t)getpid();
	record_writer_set_timer(writer);
}

int record_writer_init(struct record_writer *writer, struct record *record, struct error *err)
{
	writer->record = record;
	writer->retry_ns = CLOCK_NEVER;
	/* A TTL goes by the wall clock, which runs on while the host is suspended or down. */
	writer->expiry_timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	return writer->expiry_timer < 0 ? fail_errno(err, "cannot set up a supervisor") : 0;
}

int record_writer_claim(struct record_writer *writer, bool with_layer, int source,
			struct error *err)
{
	take_over_record(writer);
	return directory_claim(&writer->directory, writer->record, with_layer, source, err);
}

int record_writer_adopt(struct record_writer *writer, const char *name, struct error *err)
{
	int result = directory_adopt(&writer->directory, name, err);

	if (result <= 0)
		return result;
	record_load(writer->directory.fd, writer->directory.name, writer->record);
	take_over_record(writer);
	return 1;
}

void record_writer_set_reason(struct record_writer *writer, const char *reason)
{
	writer->reason[0] = '\0';
	text_append_escaped(writer->reason, sizeof(writer->reason), reason, strlen(reason));
}

int record_writer_save(struct record_writer *writer, struct error *err)
{
	struct error ignored;

	point_record_at_texts(writer);
	int result = record_save(writer->directory.fd, writer->record, err ?: &ignored);
	/* Until then, others go on believing the old record, since we still hold the lock. */
	writer->retry_ns = result < 0 ? clock_after_ms(RETRY_MS) : CLOCK_NEVER;
	return result;
}

void record_writer_sweep(struct record_writer *writer)
{
	const struct record *record = writer->record;

	if (!record->is_persistent)
		return;
	point_record_at_texts(writer);
	chain_sweep(writer->directory.fd,
		    (const char *[]){ record_top(record), writer->frozen, writer->memory,
				      record->origin ?: "", NULL });
	if (record->state != VMM_STATE_SLEEPING)
		unlinkat(writer->directory.fd, CHECKPOINT_FILE, 0);
}

void record_writer_set_timer(const struct record_writer *writer)
{
	uint64_t at_ms = writer->record->expires_at_ms;
	const struct itimerspec when = { .it_value = { (time_t)(at_ms / MS_PER_S),
						       (long)(at_ms % MS_PER_S * NS_PER_MS) } };

	timerfd_settime(writer->expiry_timer, TFD_TIMER_ABSTIME, &when, NULL);
}

void record_writer_watch(struct record_writer *writer, struct pollset *set)
{
	pollset_add(set, writer->expiry_timer, POLLIN, &writer->has_tick);
	pollset_add_deadline(set, writer->retry_ns);
}

bool record_writer_pump(struct record_writer *writer)
{
	uint64_t ticks;

	if (writer->has_tick)
		(void)!read(writer->expiry_timer, &ticks, sizeof(ticks));
	return clock_now_ns() >= writer->retry_ns;
}
