#include "link.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"
#include "scatter.h"

#define MAX_FRAME (PAGE_BYTES + WIRE_MAX_PAYLOAD) /* with its header, in whole pages */

int link_open(struct link *link, struct error *err)
{
	uint8_t *pages = pages_reserve(2 * MAX_FRAME, err);

	if (!pages)
		return -1;
	*link = (struct link){ .socket = -1, .in.data = pages, .out.data = pages + MAX_FRAME };
	return 0;
}

void link_attach(struct link *link, int socket)
{
	fd_close(&link->socket);
	*link = (struct link){ socket, .in.data = link->in.data, .out.data = link->out.data };
}

static size_t held(const struct link_buffer *buffer)
{
	return buffer->end - buffer->start;
}

void link_trim(struct link *link)
{
	if (!held(&link->in))
		pages_release(link->in.data + PAGE_BYTES, MAX_FRAME - PAGE_BYTES);
	if (!held(&link->out))
		pages_release(link->out.data + PAGE_BYTES, MAX_FRAME - PAGE_BYTES);
}

static void erase_buffer(const struct link_buffer *buffer)
{
	size_t end = align_up(buffer->end, PAGE_BYTES);

	explicit_bzero(buffer->data, buffer->start);
	explicit_bzero(buffer->data + buffer->end, end - buffer->end);
	pages_release(buffer->data + end, MAX_FRAME - end);
}

void link_erase(struct link *link)
{
	erase_buffer(&link->in);
	erase_buffer(&link->out);
}

void link_watch(struct link *link, struct pollset *set)
{
	pollset_add(set, link->socket, POLLIN, &link->readable);
	pollset_add(set, held(&link->out) ? link->socket : -1, POLLOUT, &link->writable);
}

/*
 * Returns how many bytes are dealt with. Those for a broken connection are thrown away, and the
 * reading side drops it once it has read what the peer sent last.
 */
static size_t transmit(const struct link *link, const struct scatter *bytes)
{
	struct msghdr message = { .msg_iov = (struct iovec *)bytes->pieces,
				  .msg_iovlen = bytes->count };
	ssize_t size = sendmsg(link->socket, &message, MSG_NOSIGNAL);

	if (size >= 0)
		return (size_t)size;
	if (errno == EAGAIN || errno == EINTR)
		return 0;
	shutdown(link->socket, SHUT_RDWR);
	return bytes->size;
}

static void fill(struct link *link)
{
	struct link_buffer *in = &link->in;

	memmove(in->data, in->data + in->start, held(in));
	*in = (struct link_buffer){ in->data, 0, held(in) };
	ssize_t size = read(link->socket, in->data + in->end, MAX_FRAME - in->end);
	if (size > 0)
		in->end += (size_t)size;
	else if (size == 0 || (errno != EAGAIN && errno != EINTR))
		link_attach(link, -1);
}

void link_pump(struct link *link)
{
	struct iovec rest = { link->out.data + link->out.start, held(&link->out) };

	if (link->writable)
		link->out.start += transmit(link, &(struct scatter){ &rest, 1, rest.iov_len });
	if (link->readable)
		fill(link);
}

int link_receive(struct link *link, struct wire_frame *frame, struct error *err)
{
	struct link_buffer *in = &link->in;

	if (held(in) < sizeof(frame->header))
		return 0;
	memcpy(&frame->header, in->data + in->start, sizeof(frame->header));
	if (frame->header.size > WIRE_MAX_PAYLOAD)
		return fail(err, "a frame of %u bytes", frame->header.size);
	if (held(in) < sizeof(frame->header) + frame->header.size)
		return 0;
	frame->payload = in->data + in->start + sizeof(frame->header);
	in->start += sizeof(frame->header) + frame->header.size;
	return 1;
}

bool link_send(struct link *link, struct wire_header header, const struct iovec *pieces,
	       unsigned count)
{
	struct iovec all[3] = { { &header, sizeof(header) } };

	if (link->socket < 0 || held(&link->out))
		return false;
	for (unsigned i = 0; i < count; i++) {
		all[1 + i] = pieces[i];
		header.size += (uint32_t)pieces[i].iov_len;
	}
	struct scatter frame = { all, 1 + count, sizeof(header) + header.size };
	link->out.start = 0;
	link->out.end = scatter_read(&frame, transmit(link, &frame), link->out.data, frame.size);
	return true;
}
