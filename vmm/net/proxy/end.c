#include "end.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "reset_flag.h"

/* TLS replies to some messages by itself, and a peer that never reads must not pile those up. */
#define MAX_SENDING_BYTES (4 * END_READ_BYTES)

int end_awaited_events(const struct end *end, bool wants_input)
{
	bool reads = wants_input && !end->has_ended && end->sending.size < MAX_SENDING_BYTES;
	int events = (reads ? POLLIN : 0) | (end->sending.size ? POLLOUT : 0);

	/*
	 * An idle end is still polled, to notice a hang-up. A server that may have more to send is
	 * not: a hang-up would make us read all that it has left, with no room for it.
	 */
	return events || ((end->has_ended || end->is_guest) && !end->is_shut && !end->cannot_write)
		       ? events
		       : -1;
}

void end_read(struct end *end, int events, int reset_flag)
{
	if (end->has_ended)
		end->cannot_write |= events & (POLLHUP | POLLERR);
	if (end->has_ended || !(events & (POLLIN | POLLHUP | POLLERR)))
		return;
	ssize_t size =
		read(end->socket, buffer_reserve(&end->received, END_READ_BYTES), END_READ_BYTES);
	bool is_empty_datagram = !size && end->has_datagrams && !(events & POLLHUP);
	if (size > 0) {
		end->received.size += (size_t)size;
		end->received_bytes += (size_t)size;
		return;
	}
	end->has_ended = end->has_read_eof = !is_empty_datagram && (!size || errno != EAGAIN);
	end->was_reset = end->has_ended && (size < 0 || end->has_datagrams ||
					    (end->is_local && events & POLLHUP &&
					     (!end->is_shut || reset_flag_is_set(reset_flag))));
	end->cannot_write |= end->was_reset;
	buffer_drop(&end->received, 0);
}

int end_pump_tls(struct end *end, struct error *err)
{
	if (!end->tls.ssl)
		return 0;
	int result = tls_pump(&end->tls, &end->received, &end->sending, err);
	end->has_ended |= end->tls.has_ended;
	return result;
}

void end_finish(struct end *end, bool was_all)
{
	if (!end->is_ending && was_all && end->tls.is_ready)
		tls_end(&end->tls, &end->sending);
	end->is_ending = true;
}

void end_write(struct end *end)
{
	struct buffer *sending = &end->sending;

	if (sending->size && !end->cannot_write) {
		ssize_t size = write(end->socket, sending->data, sending->size);

		end->cannot_write =
			size < 0 && (end->has_datagrams ? errno == EPIPE : errno != EAGAIN);
		end->sent_bytes += (size_t)MAX(size, 0);
		buffer_drop(sending, (size_t)MAX(size, 0));
	}
	if (end->cannot_write || end->has_datagrams)
		buffer_free(sending);
	if (end->is_ending && !end->is_shut && !sending->size) {
		shutdown(end->socket, SHUT_WR);
		end->is_shut = true;
	}
}

void end_prepare_reset(const struct end *end)
{
	const struct linger at_once = { .l_onoff = true };

	if (end->socket >= 0)
		setsockopt(end->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void end_close(struct end *end)
{
	fd_close(&end->socket);
	buffer_free(&end->received);
	buffer_free(&end->sending);
	tls_free(&end->tls);
}
