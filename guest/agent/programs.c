#include "programs.h"

#include <linux/audit.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arguments.h"
#include "clock.h"
#include "fd.h"

/* With this many messages queued in the kernel, a program waits before it starts. */
#define BACKLOG 1024
#define QUEUE_BYTES (512 * 1024)
#define MESSAGES_PER_TURN 64
#define MARK_TEXT "vmm-mark="
#define MARK_TURN_MS 10
#define MARK_TIMEOUT_MS 2000

/* The first of a program's two messages. Those of different CPUs may come between them. */
struct call {
	uint64_t serial;
	struct wire_program program;
	char path[512];
};

static struct {
	int socket;
	bool is_readable;
	programs_owner_fn *owner;
	void *context;
	struct call calls[64];

	/* The frame that waits for room on the link. Its type is 0 if there is none. */
	struct wire_header header;
	struct iovec payload[2];

	uint64_t marked, passed, mark_deadline_ns;
	bool has_received; /* A message has come since the last mark was made. */
	/* Root has probably turned auditing off, so marks are not awaited until one comes again. */
	bool is_silenced;
} audit = { .socket = -1 };

/* The latest message from the kernel. */
static struct {
	struct nlmsghdr header;
	char text[9 * KIB];
} message;

static int send_message(uint16_t type, const void *data, size_t size)
{
	struct nlmsghdr header = { (uint32_t)NLMSG_LENGTH(size), type, NLM_F_REQUEST, 0, 0 };
	struct iovec pieces[] = { { &header, sizeof(header) }, { (void *)data, size } };

	return sendmsg(audit.socket, &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 2 }, 0) < 0
		       ? -1
		       : 0;
}

static void add_condition(struct audit_rule_data *rule, uint32_t field, uint32_t test,
			  uint32_t value)
{
	rule->fields[rule->field_count] = field;
	rule->fieldflags[rule->field_count] = test;
	rule->values[rule->field_count++] = value;
}

static void ask_for_execs(uint32_t architecture, unsigned execve, unsigned execveat)
{
	struct audit_rule_data rule = { .flags = AUDIT_FILTER_EXIT, .action = AUDIT_ALWAYS };

	bit_set((uint8_t *)rule.mask, execve);
	bit_set((uint8_t *)rule.mask, execveat);
	add_condition(&rule, AUDIT_ARCH, AUDIT_EQUAL, architecture);
	add_condition(&rule, AUDIT_SUCCESS, AUDIT_EQUAL, true);
	send_message(AUDIT_ADD_RULE, &rule, sizeof(rule));
}

void programs_start(programs_owner_fn *owner, void *context)
{
	static const uint32_t wanted[] = { AUDIT_SYSCALL, AUDIT_EXECVE, AUDIT_USER };
	struct audit_rule_data rest = { .flags = AUDIT_FILTER_EXCLUDE, .action = AUDIT_NEVER };
	const struct audit_status status = { .mask = AUDIT_STATUS_ENABLED | AUDIT_STATUS_FAILURE |
						     AUDIT_STATUS_PID | AUDIT_STATUS_BACKLOG_LIMIT,
					     .enabled = true,
					     .failure = AUDIT_FAIL_SILENT,
					     .pid = (uint32_t)getpid(),
					     .backlog_limit = BACKLOG };

	audit.owner = owner;
	audit.context = context;
	audit.socket = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_AUDIT);
	if (audit.socket < 0)
		return;
	setsockopt(audit.socket, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ QUEUE_BYTES }, sizeof(int));
	FOR_EACH (type, wanted)
		add_condition(&rest, AUDIT_MSGTYPE, AUDIT_NOT_EQUAL, *type);
	send_message(AUDIT_ADD_RULE, &rest, sizeof(rest));
	ask_for_execs(AUDIT_ARCH_X86_64, SYS_execve, SYS_execveat);
	ask_for_execs(AUDIT_ARCH_I386, 11, 358);
	if (send_message(AUDIT_SET, &status, sizeof(status)) < 0)
		fd_close(&audit.socket);
}

static uint64_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* A name that a program chose is in hexadecimal if it has a space, so it cannot pass for a key. */
static void take_call(struct call *call, uint64_t serial, const char *text)
{
	const char *path = strstr(text, " exe=");

	*call = (struct call){ serial,
			       { (uint32_t)number_after(text, " pid="),
				 (uint32_t)number_after(text, " ppid="),
				 (uint32_t)number_after(text, " euid=") },
			       "" };
	if (path)
		arguments_decode(path + strlen(" exe="), call->path, sizeof(call->path));
}

static void take_arguments(struct call *call, const char *text)
{
	static char words[WIRE_PROGRAM_MAX_BYTES - sizeof(call->program)];
	struct wire_header *header = &audit.header;
	bool is_cut;

	arguments_mask(call->path, words, 2 * sizeof(call->path));
	size_t size = strlen(words) + 1;
	size += arguments_read(text, words + size, sizeof(words) - size, &is_cut);
	*header = (struct wire_header){ .type = WIRE_PROGRAM,
					.value = is_cut ? WIRE_PROGRAM_IS_CUT : 0 };
	if (audit.owner(audit.context, (pid_t)call->program.pid, &header->task) ||
	    audit.owner(audit.context, (pid_t)call->program.parent, &header->task))
		header->value |= WIRE_PROGRAM_HAS_TASK;
	audit.payload[0] = (struct iovec){ &call->program, sizeof(call->program) };
	audit.payload[1] = (struct iovec){ words, size };
	call->serial = 0;
}

/* Each message begins with "audit(TIME:SERIAL): ". Returns whether there may be another. */
static bool take_message(void)
{
	ssize_t size = recv(audit.socket, &message, sizeof(message) - 1, 0);

	if (size < (ssize_t)sizeof(message.header))
		return size >= 0 || errno == ENOBUFS;
	message.text[(size_t)size - sizeof(message.header)] = '\0';
	uint64_t serial = number_after(message.text, ":");
	struct call *call = &audit.calls[serial % ARRAY_LEN(audit.calls)];
	if (message.header.nlmsg_type == AUDIT_SYSCALL)
		take_call(call, serial, message.text);
	else if (message.header.nlmsg_type == AUDIT_EXECVE && serial && call->serial == serial)
		take_arguments(call, message.text);
	else if (message.header.nlmsg_type == AUDIT_USER)
		audit.passed =
			MAX(audit.passed, MIN(number_after(message.text, MARK_TEXT), audit.marked));
	audit.is_silenced &= message.header.nlmsg_type != AUDIT_USER;
	audit.has_received = true;
	return true;
}

static bool awaits_mark(void)
{
	return audit.passed < audit.marked && !audit.is_silenced && audit.socket >= 0;
}

void programs_watch(struct pollset *set)
{
	pollset_add(set, audit.header.type ? -1 : audit.socket, POLLIN, &audit.is_readable);
	if (awaits_mark() && !audit.header.type)
		pollset_add_deadline(set, audit.mark_deadline_ns);
}

void programs_pump(struct link *link)
{
	bool may_read = audit.is_readable || awaits_mark();

	for (int count = 0;; count++) {
		if (audit.header.type && !link_send(link, audit.header, audit.payload, 2))
			return;
		audit.header.type = 0;
		if (!may_read || count == MESSAGES_PER_TURN || !take_message())
			break;
	}
	if (!awaits_mark() || clock_now_ns() < audit.mark_deadline_ns)
		return;
	/* The kernel drops messages when it has too many, and a mark may be among those. */
	audit.is_silenced = !audit.has_received;
	if (audit.has_received)
		programs_mark();
}

/*
 * A mark is a message of our own, which passes through the kernel's queue behind the earlier ones.
 */
uint64_t programs_mark(void)
{
	char text[32];
	int size = snprintf(text, sizeof(text), MARK_TEXT "%lu", ++audit.marked);

	audit.mark_deadline_ns = clock_after_ms(MARK_TIMEOUT_MS);
	audit.has_received = false;
	/*
	 * If the mark comes back within this turn, a task's exit goes out together with the ends of
	 * its streams.
	 */
	if (audit.socket >= 0 && send_message(AUDIT_USER, text, (size_t)size + 1) == 0 &&
	    !audit.is_silenced)
		poll(&(struct pollfd){ .fd = audit.socket, .events = POLLIN }, 1, MARK_TURN_MS);
	return audit.marked;
}

bool programs_have_passed(uint64_t mark)
{
	return mark <= audit.passed || !awaits_mark();
}

void programs_erase_message(void)
{
	explicit_bzero(&message, sizeof(message));
	FOR_EACH (call, audit.calls)
		if (!call->serial)
			explicit_bzero(call->path, sizeof(call->path));
}
