#include "kernel_audit.h"

#include <ctype.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cgroup.h"
#include "clock.h"
#include "fd.h"
#include "text.h"

/* With this many messages queued in the kernel, a program waits before it starts. */
#define BACKLOG 1024
#define QUEUE_BYTES (512 * 1024)
#define MARK_TEXT "vmm-mark="
#define MARK_TURN_MS 10
#define MARK_TIMEOUT_MS 2000

/* The first of a program's two messages. Those of different CPUs may come between them. */
struct call {
	uint64_t serial;
	uint32_t pid, parent, uid;
	char path[sizeof((struct exec_record){ 0 }.path)];
};

static struct {
	int socket;
	struct call calls[64];

	uint64_t marked, passed, mark_deadline_ns;
	bool has_received; /* A message has come since the last mark was sent. */
	/* Root has probably turned auditing off, so marks are not awaited until one comes again. */
	bool is_silenced;
} audit;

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

int kernel_audit_open(void)
{
	static const uint32_t wanted[] = { AUDIT_SYSCALL, AUDIT_EXECVE, AUDIT_USER };
	struct audit_rule_data rest = { .flags = AUDIT_FILTER_EXCLUDE, .action = AUDIT_NEVER };
	const struct audit_status status = { .mask = AUDIT_STATUS_ENABLED | AUDIT_STATUS_FAILURE |
						     AUDIT_STATUS_PID | AUDIT_STATUS_BACKLOG_LIMIT,
					     .enabled = true,
					     .failure = AUDIT_FAIL_SILENT,
					     .pid = (uint32_t)getpid(),
					     .backlog_limit = BACKLOG };

	audit.socket = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_AUDIT);
	if (audit.socket < 0)
		return -1;
	setsockopt(audit.socket, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ QUEUE_BYTES }, sizeof(int));
	FOR_EACH (type, wanted)
		add_condition(&rest, AUDIT_MSGTYPE, AUDIT_NOT_EQUAL, *type);
	send_message(AUDIT_ADD_RULE, &rest, sizeof(rest));
	ask_for_execs(AUDIT_ARCH_X86_64, SYS_execve, SYS_execveat);
	ask_for_execs(AUDIT_ARCH_I386, 11, 358);
	if (send_message(AUDIT_SET, &status, sizeof(status)) < 0)
		fd_close(&audit.socket);
	return audit.socket;
}

static uint64_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* Decodes a string that is quoted or in hexadecimal. Returns what follows it, or NULL if cut. */
static const char *decode(const char *text, char *string, size_t capacity)
{
	bool is_quoted = *text == '"';
	size_t size = 0;

	for (text += is_quoted; size + 1 < capacity; text += is_quoted ? 1 : 2) {
		if (is_quoted ? !*text || *text == '"' : !isxdigit(text[0]) || !isxdigit(text[1])) {
			string[size] = '\0';
			return text + (is_quoted && *text);
		}
		const char digits[] = { text[0], text[1], '\0' };
		string[size++] = (char)(is_quoted ? *text : strtol(digits, NULL, 16));
	}
	if (capacity)
		string[size] = '\0';
	return NULL;
}

/* A name that a program chose is in hexadecimal if it has a space, so it cannot pass for a key. */
static void take_call(struct call *call, uint64_t serial, const char *text)
{
	const char *path = strstr(text, " exe=");

	*call = (struct call){ serial, (uint32_t)number_after(text, " pid="),
			       (uint32_t)number_after(text, " ppid="),
			       (uint32_t)number_after(text, " euid="), "" };
	if (path)
		decode(path + strlen(" exe="), call->path, sizeof(call->path));
}

/*
 * The message reads "argc=2 a0=STRING a1=STRING". An argument that continues in another message
 * begins with "a1_len=".
 */
static void take_arguments(struct call *call, const char *text, struct exec_record *record)
{
	const char *count_text = strstr(text, "argc=") ?: "argc=0";
	char *end, key[32];
	unsigned long count = strtoul(count_text + strlen("argc="), &end, 10), index = 0;

	*record =
		(struct exec_record){ .pid = call->pid, .parent = call->parent, .uid = call->uid };
	memcpy(record->path, call->path, sizeof(record->path));
	if (cgroup_read_path((pid_t)call->pid, record->cgroup, sizeof(record->cgroup)) < 0)
		cgroup_read_path((pid_t)call->parent, record->cgroup, sizeof(record->cgroup));
	for (const char *rest = end; index < count; index++) {
		char *word = record->arguments + record->argument_bytes;

		snprintf(key, sizeof(key), " a%lu=", index);
		rest = text_after(rest, key);
		if (!rest || !(rest = decode(rest, word,
					     sizeof(record->arguments) - record->argument_bytes)))
			break;
		record->argument_bytes += (uint32_t)strlen(word) + 1;
	}
	record->is_cut = index < count;
	call->serial = 0;
}

/* Each message begins with "audit(TIME:SERIAL): ". */
int kernel_audit_read(struct exec_record *record)
{
	ssize_t size = recv(audit.socket, &message, sizeof(message) - 1, 0);

	if (size < (ssize_t)sizeof(message.header))
		return size >= 0 || errno == ENOBUFS ? 0 : -1;
	message.text[(size_t)size - sizeof(message.header)] = '\0';
	uint64_t serial = number_after(message.text, ":");
	struct call *call = &audit.calls[serial % ARRAY_LEN(audit.calls)];
	audit.has_received = true;
	if (message.header.nlmsg_type == AUDIT_SYSCALL)
		take_call(call, serial, message.text);
	if (message.header.nlmsg_type == AUDIT_USER) {
		uint64_t mark = MIN(number_after(message.text, MARK_TEXT), audit.marked);

		audit.passed = MAX(audit.passed, mark);
		audit.is_silenced = false;
	}
	if (message.header.nlmsg_type != AUDIT_EXECVE || !serial || call->serial != serial)
		return 0;
	take_arguments(call, message.text, record);
	return 1;
}

void kernel_audit_send_mark(uint64_t mark)
{
	char text[32];
	int size = snprintf(text, sizeof(text), MARK_TEXT "%lu", mark);

	audit.marked = mark;
	audit.mark_deadline_ns = clock_after_ms(MARK_TIMEOUT_MS);
	audit.has_received = false;
	/*
	 * If the mark comes back within this turn, a task's exit goes out together with the ends of
	 * its streams.
	 */
	if (send_message(AUDIT_USER, text, (size_t)size + 1) == 0 && !audit.is_silenced)
		poll(&(struct pollfd){ .fd = audit.socket, .events = POLLIN }, 1, MARK_TURN_MS);
}

uint64_t kernel_audit_passed_mark(void)
{
	return audit.is_silenced ? audit.marked : audit.passed;
}

uint64_t kernel_audit_check_mark(void)
{
	if (kernel_audit_passed_mark() == audit.marked)
		return CLOCK_NEVER;
	if (clock_now_ns() < audit.mark_deadline_ns)
		return audit.mark_deadline_ns;
	/* The kernel drops messages when it has too many, and a mark may be among those. */
	audit.is_silenced = !audit.has_received;
	if (audit.has_received)
		kernel_audit_send_mark(audit.marked);
	return audit.mark_deadline_ns;
}

void kernel_audit_erase_message(void)
{
	explicit_bzero(&message, sizeof(message));
	FOR_EACH (call, audit.calls)
		if (!call->serial)
			explicit_bzero(call->path, sizeof(call->path));
}
