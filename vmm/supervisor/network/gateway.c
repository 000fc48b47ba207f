#include "gateway.h"

#include <limits.h>
#include <sys/mman.h>

#include "clock.h"
#include "fd.h"
#include "message.h"
#include "program.h"
#include "vmm.h"

#define RETRY_MS 5

/* More than a half that works can have coming. */
#define MAX_LETTERS (3 * GATEWAY_MAX_FLOWS + GATEWAY_MAX_LOOKUPS)

struct letter {
	struct gateway_message message;
	int fds[2];
	STAILQ_ENTRY(letter) link;
};

void half_init(struct half *half, const char *program)
{
	*half = (struct half){ .program = program,
			       .process = { .pidfd = -1, .control = -1 },
			       .listener = -1,
			       .is_gone = true };
	STAILQ_INIT(&half->letters);
}

int half_start(struct half *half, bool strict, int fd, struct error *err)
{
	struct gateway_start start = { .strict = strict };
	char program[PATH_MAX];

	if (program_find(half->program, program, err) < 0 ||
	    jail_spawn(program, &half->process, &start.ticket, err) < 0)
		return -1;
	half->is_gone = false;
	if (message_send(half->process.control, &start, sizeof(start), &fd, 1) < 0 ||
	    fd_set_nonblocking(half->process.control) < 0)
		return fail_errno(err, "cannot start %s", program);
	return 0;
}

static void send_letters(struct half *half)
{
	for (struct letter *letter; (letter = STAILQ_FIRST(&half->letters)); half->letter_count--) {
		if (message_send(half->process.control, &letter->message, sizeof(letter->message),
				 letter->fds, ARRAY_LEN(letter->fds)) < 0 &&
		    (errno == EAGAIN || errno == ETOOMANYREFS))
			return;
		STAILQ_REMOVE_HEAD(&half->letters, link);
		FOR_EACH (fd, letter->fds)
			fd_close(fd);
		free(letter);
	}
}

void half_send(struct half *half, struct gateway_message message, int first, int second)
{
	struct letter *letter = half->letter_count < MAX_LETTERS ? malloc(sizeof(*letter)) : NULL;

	if (!letter) {
		half->is_jammed = true;
		fd_close(&first);
		fd_close(&second);
		return;
	}
	*letter = (struct letter){ .message = message, .fds = { first, second } };
	STAILQ_INSERT_TAIL(&half->letters, letter, link);
	if (!half->letter_count++)
		send_letters(half);
}

void half_watch(struct half *half, struct pollset *set)
{
	pollset_add(set, half->is_gone ? -1 : half->process.control, POLLIN, &half->has_message);
	pollset_add(set, half->listener, POLLIN, &half->has_violation);
	/* No event says when fewer descriptors are in flight. */
	send_letters(half);
	if (half->letter_count)
		pollset_add_deadline(set, clock_after_ms(RETRY_MS));
}

int half_receive(struct half *half, struct gateway_message *message, struct error *err)
{
	char call[JAIL_CALL_BYTES];

	half->refused[0] = '\0';
	half->was_caught =
		half->has_violation && jail_read_violation(half->listener, call, sizeof(call));
	if (half->was_caught)
		return fail(err, "%s made a forbidden system call: %s", half->program, call);
	if (half->has_violation)
		fd_close(&half->listener);
	if (half->is_jammed)
		return fail(err, "%s has stopped listening", half->program);
	if (!half->has_message)
		return 0;
	/* Only the first, sent before it has heard from the guest, may bring a descriptor. */
	ssize_t size = message_receive(half->process.control, message, sizeof(*message),
				       &half->listener, !half->is_jailed);
	if ((size < 0 && errno == EAGAIN) ||
	    jail_read_refusal(message, size, &half->refusals, half->refused))
		return 0;
	half->is_gone = size == 0;
	if (size != sizeof(*message))
		return fail(err, "%s %s", half->program,
			    size ? "sent a malformed message" : "has died");
	message->text[sizeof(message->text) - 1] = '\0';
	if (message->kind == GATEWAY_FAILED)
		return fail(err, "%s has failed: %s", half->program, message->text);
	if (half->is_jailed)
		return 1;
	half->is_jailed = true;
	return 0;
}

void half_end(struct half *half)
{
	if (half->process.pidfd >= 0)
		jail_end(&half->process);
	fd_close(&half->listener);
	send_letters(half); /* which now fails, and closes their descriptors */
	half_init(half, half->program);
}
