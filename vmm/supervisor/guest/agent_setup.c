#include "agent_setup.h"

#include <string.h>
#include <sys/socket.h>

#include "clock.h"
#include "fd.h"

int agent_setup_compose(struct agent_setup *setup, const struct iovec parts[WIRE_PART_COUNT],
			const struct monitor_config *machine, struct error *err)
{
	size_t size = sizeof(struct wire_setup);

	for (int i = 0; i < WIRE_PART_COUNT; i++)
		size += parts[i].iov_len;
	struct wire_setup *header = calloc(1, size);
	if (!header)
		return fail(err, "out of memory");
	setup->bytes = (struct iovec){ header, size };
	header->disks = machine->boot.disks;
	memcpy(header->mac, machine->mac, sizeof(header->mac));
	void *next = header + 1;
	for (int i = 0; i < WIRE_PART_COUNT; i++) {
		header->part_bytes[i] = (uint32_t)parts[i].iov_len;
		next = mempcpy(next, parts[i].iov_base ?: "", parts[i].iov_len);
	}
	return 0;
}

static void send_more(struct agent_setup *setup)
{
	ssize_t size = send(setup->socket, (char *)setup->bytes.iov_base + setup->sent_bytes,
			    setup->bytes.iov_len - setup->sent_bytes, MSG_NOSIGNAL);

	setup->sent_bytes += (size_t)MAX(size, 0);
	if (setup->sent_bytes == setup->bytes.iov_len || (size < 0 && errno != EAGAIN))
		agent_setup_close(setup);
}

int agent_setup_answer(struct agent_setup *setup)
{
	struct wire_setup *header = setup->bytes.iov_base;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	setup->socket = ends[0];
	arc4random_buf(header->seed, sizeof(header->seed));
	header->wall_ns = clock_wall_ns();
	send_more(setup);
	return ends[1];
}

void agent_setup_watch(struct agent_setup *setup, struct pollset *set)
{
	pollset_add(set, setup->socket, POLLOUT, &setup->is_writable);
}

void agent_setup_pump(struct agent_setup *setup)
{
	if (setup->socket >= 0 && setup->is_writable)
		send_more(setup);
}

void agent_setup_close(struct agent_setup *setup)
{
	free(setup->bytes.iov_base);
	fd_close(&setup->socket);
	*setup = AGENT_SETUP_NONE;
}
