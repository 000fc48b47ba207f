#include "programs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "arguments.h"
#include "cgroup.h"
#include "clock.h"
#include "kernel_audit.h"
#include "setup.h"

#define READS_PER_TURN 64

/*
 * A report costs the guest about as much as a small program does, but reports that go together
 * share that cost. So when this many programs have started within the pause of each other, we read
 * only once in each pause. Fewer are reported at once, as one of them may end the guest.
 */
#define BURST_PROGRAMS 16
#define PAUSE_MS UINT64_C(250)

static struct {
	int source;
	bool is_audit, is_readable;
	programs_owner_fn *owner;
	void *context;
	struct exec_record record;

	/* The frame that waits for room on the link. Its type is 0 if there is none. */
	struct wire_header header;
	struct wire_program ids;
	struct iovec payload[2];

	uint64_t marked_ns, passed_ns, mark_deadline_ns;
	uint64_t burst_count, burst_end_ns, pause_end_ns;
} programs = { .source = -1 };

void programs_start(programs_owner_fn *owner, void *context)
{
	programs.owner = owner;
	programs.context = context;
	if (strcmp(parameter("audit") ?: "", "0") == 0)
		return;
	programs.source = open("/proc/" EXEC_LOG_FILE, O_RDONLY | O_CLOEXEC);
	programs.is_audit = programs.source < 0;
	if (programs.is_audit)
		programs.source = kernel_audit_open();
}

static void make_frame(const struct exec_record *record)
{
	static char words[WIRE_PROGRAM_MAX_BYTES - sizeof(programs.ids)];
	const char *word = record->arguments, *end = word + record->argument_bytes, *nul;
	struct wire_header *header = &programs.header;

	arguments_mask(record->path, words, 2 * sizeof(record->path));
	size_t size = strlen(words) + 1;
	/* An argument without its end is left out, since it may hold the start of a value. */
	for (; (nul = memchr(word, '\0', (size_t)(end - word))) &&
	       arguments_mask(word, words + size, sizeof(words) - size);
	     word = nul + 1)
		size += strlen(words + size) + 1;
	*header = (struct wire_header){ .type = WIRE_PROGRAM };
	if (record->is_cut || word < end)
		header->value |= WIRE_PROGRAM_IS_CUT;
	if (programs.owner(programs.context, (pid_t)record->pid, &header->task) ||
	    cgroup_find_task(record->cgroup, &header->task) ||
	    programs.owner(programs.context, (pid_t)record->parent, &header->task))
		header->value |= WIRE_PROGRAM_HAS_TASK;
	programs.ids = (struct wire_program){ record->pid, record->parent, record->uid };
	programs.payload[0] = (struct iovec){ &programs.ids, sizeof(programs.ids) };
	programs.payload[1] = (struct iovec){ words, size };
}

/* The result is as for kernel_audit_read(). */
static int read_exec_log(struct exec_record *record)
{
	if (read(programs.source, record, sizeof(*record)) < 0) {
		programs.passed_ns = programs.marked_ns;
		return -1;
	}
	programs.passed_ns = MAX(programs.passed_ns, record->time_ns);
	return 1;
}

/* Returns whether there may be more to read. */
static bool read_source(void)
{
	uint64_t now_ns = clock_now_ns();
	int found = (programs.is_audit ? kernel_audit_read : read_exec_log)(&programs.record);

	if (found > 0) {
		make_frame(&programs.record);
		programs.burst_count =
			now_ns < programs.burst_end_ns ? programs.burst_count + 1 : 1;
		programs.burst_end_ns = clock_after_ms(2 * PAUSE_MS);
	}
	/* The audit system does not say a program's cgroup, so its messages cannot wait. */
	if (found < 0 && !programs.is_audit && programs.burst_count >= BURST_PROGRAMS)
		programs.pause_end_ns = clock_after_ms(PAUSE_MS);
	return found >= 0;
}

void programs_watch(struct pollset *set)
{
	bool is_pausing = clock_now_ns() < programs.pause_end_ns;

	pollset_add(set, programs.header.type || is_pausing ? -1 : programs.source, POLLIN,
		    &programs.is_readable);
	if (programs.header.type)
		return;
	if (is_pausing)
		pollset_add_deadline(set, programs.pause_end_ns);
	if (!programs_have_passed(programs.marked_ns))
		pollset_add_deadline(set, programs.mark_deadline_ns);
}

void programs_pump(struct link *link)
{
	bool may_read = programs.is_readable || !programs_have_passed(programs.marked_ns);

	for (int count = 0;; count++) {
		if (programs.header.type && !link_send(link, programs.header, programs.payload, 2))
			return;
		programs.header.type = 0;
		if (!may_read || count == READS_PER_TURN || !read_source())
			break;
	}
	if (programs.is_audit)
		programs.mark_deadline_ns = kernel_audit_check_mark();
}

uint64_t programs_mark(void)
{
	programs.marked_ns = MAX(clock_now_ns(), programs.marked_ns + 1);
	if (programs.is_audit && programs.source >= 0)
		kernel_audit_send_mark(programs.marked_ns);
	return programs.marked_ns;
}

bool programs_have_passed(uint64_t mark)
{
	return programs.source < 0 ||
	       mark <= (programs.is_audit ? kernel_audit_passed_mark() : programs.passed_ns);
}

void programs_erase_message(void)
{
	explicit_bzero(&programs.record, sizeof(programs.record));
	if (programs.is_audit)
		kernel_audit_erase_message();
}
