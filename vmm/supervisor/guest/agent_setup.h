/*
 * The agent's setup (wire.h). A kernel that boots finds it in the initramfs. To a cached kernel we
 * send it on a vsock connection, from which we read nothing.
 */
#pragma once

#include <sys/uio.h>

#include "monitor_protocol.h"
#include "pollset.h"
#include "wire.h"

struct agent_setup {
	struct iovec bytes;
	size_t sent_bytes;
	int socket; /* It is -1 unless we are sending. */
	bool is_writable;
};

#define AGENT_SETUP_NONE ((struct agent_setup){ .socket = -1 })

int agent_setup_compose(struct agent_setup *setup, const struct iovec parts[WIRE_PART_COUNT],
			const struct monitor_config *machine, struct error *err);

/* Whether it has been neither asked for nor closed. */
static inline bool agent_setup_is_waiting(const struct agent_setup *setup)
{
	return setup->bytes.iov_base && setup->socket < 0;
}

/* Begins to send a setup that is waiting. Returns the monitor's end of the connection, or -1. */
int agent_setup_answer(struct agent_setup *setup);

void agent_setup_watch(struct agent_setup *setup, struct pollset *set);
void agent_setup_pump(struct agent_setup *setup);
void agent_setup_close(struct agent_setup *setup);
