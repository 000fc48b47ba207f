/*
 * Reads what a jailed child sends, and the system calls that its filter stops. The parent is not
 * jailed, and the child may be hostile. tests/fuzz/jail.c fuzzes this file.
 */
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "fd.h"
#include "jail_parent.h"
#include "jail_private.h"
#include "message.h"

static void describe(const struct seccomp_data *call, char text[JAIL_CALL_BYTES])
{
	AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call->nr);

	snprintf(text, JAIL_CALL_BYTES, "%s(%#llx, %#llx, %#llx), number %d", name ?: "unknown",
		 call->args[0], call->args[1], call->args[2], call->nr);
}

static void take_violation(struct jail *jail)
{
	struct pollfd pending = { .fd = jail->listener, .events = POLLIN };
	struct seccomp_notif stopped = { 0 };

	/* The ioctl would wait for ever on a listener that has only hung up. */
	if (poll(&pending, 1, 0) > 0 && !(pending.revents & POLLIN))
		fd_close(&jail->listener);
	if (!(pending.revents & POLLIN) ||
	    ioctl(jail->listener, SECCOMP_IOCTL_NOTIF_RECV, &stopped) < 0)
		return;
	/* The caller gets what the child had sent before, and then the violation. */
	describe(&stopped.data, jail->violation);
	pidfd_send_signal(jail->pidfd, SIGKILL, NULL, 0);
	shutdown(jail->control, SHUT_RD);
}

enum jail_event jail_stop(struct jail *jail, struct error *err)
{
	struct jail_notice first;

	if (!jail->is_running) {
		error_set(err, 0, "the jailed process has ended already");
		return JAIL_EXITED;
	}
	jail_reap(jail);
	/* The caller may need to know whether the child can have begun its work. */
	if (message_receive(jail->control, &first, sizeof(first), NULL, 0) == sizeof(first))
		jail->is_sealed |= first.kind == JAIL_NOTICE_SEALED;
	fd_close(&jail->control);
	if (!jail->violation[0] &&
	    (jail->status.si_code == CLD_EXITED || jail->status.si_status != SIGSYS)) {
		error_set(err, 0, "%s has died", jail->program->title);
		return JAIL_EXITED;
	}
	error_set(err, 0, "%s made a forbidden system call%s%s", jail->program->title,
		  jail->violation[0] ? ": " : ", which the kernel's log names", jail->violation);
	return JAIL_VIOLATION;
}

void jail_end(struct jail *jail)
{
	jail_stop(jail, &(struct error){ 0 });
}

enum jail_event jail_reject(struct jail *jail, struct error *err)
{
	if (jail_stop(jail, err) == JAIL_VIOLATION)
		return JAIL_VIOLATION;
	error_set(err, 0, "%s %s", jail->program->title,
		  jail->has_overflowed ? "has stopped listening" : "sent a malformed message");
	return JAIL_MISBEHAVED;
}

static enum jail_event read_notice(struct jail *jail, const struct jail_notice *notice,
				   int *attached, struct error *err)
{
	if (notice->kind == JAIL_NOTICE_SEALED && !jail->is_sealed) {
		jail->is_sealed = true;
		jail->layers = notice->layers & JAIL_ALL_LAYERS;
		jail->listener = fd_take(attached);
		return JAIL_SEALED;
	}
	if (notice->kind == JAIL_NOTICE_REFUSED && jail->refusals++ < JAIL_MAX_REFUSALS) {
		describe(&notice->call, err->text);
		return JAIL_REFUSED;
	}
	if (notice->kind != JAIL_NOTICE_FAILED)
		return jail_reject(jail, err);
	if (jail_stop(jail, err) == JAIL_VIOLATION)
		return JAIL_VIOLATION;
	jail->failure_code = notice->err.code;
	error_set(err, 0, "%.*s", (int)sizeof(notice->err.text) - 1, notice->err.text);
	return JAIL_FAILED;
}

static enum jail_event read_message(struct jail *jail, void *message, struct error *err)
{
	const struct jail_program *program = jail->program;
	AUTO_CLOSE int attached = -1;
	struct jail_notice notice;
	void *buffer = program->max_message_bytes < sizeof(notice) ? &notice : message;
	/* Only the first message, which precedes all hostile input, may bring a descriptor. */
	ssize_t size = message_receive(jail->control, buffer,
				       MAX(program->max_message_bytes, sizeof(notice)), &attached,
				       !jail->is_sealed);

	if (size < 0 && errno == EAGAIN)
		return JAIL_NOTHING;
	if (size == 0)
		return jail_stop(jail, err);
	if (size == sizeof(notice)) {
		memmove(&notice, buffer, sizeof(notice));
		if (notice.mark == JAIL_NOTICE_MARK)
			return read_notice(jail, &notice, &attached, err);
	}
	if (!jail->is_sealed || size > (ssize_t)program->max_message_bytes ||
	    size < (ssize_t)(program->min_message_bytes ?: program->max_message_bytes))
		return jail_reject(jail, err);
	jail->message_bytes = (size_t)size;
	if (buffer != message)
		memcpy(message, buffer, jail->message_bytes);
	return JAIL_MESSAGE;
}

enum jail_event jail_receive(struct jail *jail, void *message, struct error *err)
{
	if (!jail->is_running)
		return JAIL_NOTHING;
	if (jail->has_call && !jail->violation[0])
		take_violation(jail);
	if (jail->has_overflowed)
		return jail_reject(jail, err);
	return jail->has_message ? read_message(jail, message, err) : JAIL_NOTHING;
}
