/* vmm-stack: the only program on the host that reads a guest's frames. */
#include <netinet/tcp.h>

#include "fd.h"
#include "stack.h"

static void hear_answer(uint32_t ticket, int *socket)
{
	struct flow *flow = flows_find_ticket(ticket);

	if (!flow)
		return;
	flow->socket = fd_take(socket);
	if (flow->socket < 0) {
		struct packet first = flow->key;

		first.flags = TH_SYN;
		first.sequence = flow->tcp.first_sequence;
		nic_refuse(&first);
		flows_remove(flow);
	} else if (flow->key.protocol == IPPROTO_TCP) {
		tcp_grant(flow);
	} else {
		udp_grant(flow);
	}
}

static void hear_arrival(const struct gateway_message *arrived, int *socket)
{
	struct flow *flow = *socket < 0 ? NULL : flows_admit(arrived);

	if (!flow)
		return;
	flow->socket = fd_take(socket);
	flow->confirms = arrived->result;
	if (flow->key.protocol == IPPROTO_TCP)
		engine_accept(flow);
	else
		udp_grant(flow);
}

static bool obey(void)
{
	struct gateway_message message;
	int fds[2];

	if (!gateway_receive(&message, fds))
		return false;
	if (message.kind == GATEWAY_FOUND)
		lookups_answer(&message, fds);
	else if (message.kind == GATEWAY_CONNECTED)
		hear_answer(message.ticket, fds);
	else
		hear_arrival(&message, fds);
	lookups_accept(&fds[1]);
	FOR_EACH (fd, fds)
		fd_close(fd);
	return true;
}

/* A guest's last datagram may still have been waiting for its flow. */
static void finish(void)
{
	for (size_t i = flows.count; i--;)
		(flows.items[i]->key.protocol == IPPROTO_TCP ? tcp_abandon
							     : udp_close)(flows.items[i]);
	gateway_notify(&(struct gateway_message){ .kind = GATEWAY_FINISH });
}

static void serve(void)
{
	static struct pollset set;
	bool has_order = false, has_guest = true, has_finished = false;

	do {
		if (!has_guest && !has_finished && (has_finished = !flows_are_asking()))
			finish();
		pollset_clear(&set);
		pollset_add(&set, JAIL_CONTROL_FD, POLLIN, &has_order);
		if (has_guest)
			nic_watch(&set);
		udp_watch(&set);
		lookups_watch(&set);
		engine_watch(&set);
		pollset_wait(&set);
		engine_pump(&set);
		tcp_pump();
		udp_pump();
		lookups_pump();
		has_guest = has_guest && nic_pump();
	} while (!has_order || obey());
}

int main(void)
{
	extern const struct jail_filter stack_filter; /* from calls.c */
	struct error err;
	int frames;

	if (gateway_enter_jail(&frames, &err) < 0 || engine_open(&err) < 0 ||
	    jail_seal(&stack_filter, &err) < 0)
		jail_fail(&err);
	nic_open(frames);
	serve();
	return EXIT_SUCCESS;
}
