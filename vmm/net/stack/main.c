/*
 * vmm-stack: the gateway process that turns a guest's frames into streams and datagrams. It is the
 * only program on the host that reads those frames. It decides nothing: it asks the supervisor for
 * each name and each flow, and the only sockets that it holds are Unix sockets.
 */
#include <arpa/nameser.h>

#include "fd.h"
#include "gateway_jail.h"
#include "lookups.h"
#include "nic.h"
#include "streams.h"
#include "udp.h"
#include "wire.h"

static void handle_grant(uint32_t request_id, int fds[2])
{
	struct flow *flow = flows_find_request(request_id);

	if (!flow)
		return;
	flow->socket = fd_take(&fds[0]);
	flow->reset_flag = fd_take(&fds[1]);
	if (flow->key.protocol == IPPROTO_TCP) {
		streams_answer(flow);
	} else if (flow->socket >= 0) {
		udp_grant(flow);
	} else {
		nic_refuse(&flow->key);
		flows_remove(flow);
	}
}

static void handle_arrival(const struct stack_arrival *arrival, int fds[2])
{
	struct flow *flow = fds[0] < 0 ? NULL : flows_admit(arrival);

	if (!flow)
		return;
	flow->socket = fd_take(&fds[0]);
	flow->reset_flag = fd_take(&fds[1]);
	flow->confirms = arrival->confirms;
	if (flow->key.protocol == IPPROTO_TCP)
		streams_connect(flow);
	else
		udp_grant(flow);
}

/* Returns false once the supervisor has hung up. */
static bool handle_command(void)
{
	struct stack_command command;
	int fds[2];

	if (!jail_read(&command, sizeof(command), fds, ARRAY_LEN(fds)))
		return false;
	if (command.kind == STACK_GRANT_DNS)
		lookups_accept(fd_take(&fds[1]));
	if (command.kind == STACK_ANSWER)
		lookups_answer(command.request_id, &command.answer);
	else if (command.kind == STACK_AWAIT_RESOLVER)
		lookups_await_resolver(command.request_id, fd_take(fds));
	else if (command.kind == STACK_ARRIVAL)
		handle_arrival(&command.arrival, fds);
	else
		handle_grant(command.request_id, fds);
	FOR_EACH (fd, fds)
		fd_close(fd);
	return true;
}

static void handle_packet(const struct packet *packet)
{
	if (packet->protocol == IPPROTO_TCP)
		streams_receive(packet);
	else if (packet->destination == WIRE_GATEWAY_ADDRESS &&
		 packet->destination_port == NS_DEFAULTPORT)
		lookups_ask(packet);
	else
		udp_receive(packet);
}

/*
 * It runs once the guest has gone, and its last datagrams have got their flows. If the guest had
 * closed a stream, the rest of that is still delivered.
 */
static void finish(void)
{
	for (size_t i = flows.count; i--;)
		if (!flows.items[i]->stream.tcp.in.has_ended)
			flows_remove(flows.items[i]);
	jail_write(&(struct stack_event){ .kind = STACK_FINISHED }, sizeof(struct stack_event));
}

static void serve(void)
{
	static struct pollset set;
	bool has_command, has_finished = false;

	for (;;) {
		if (!nic_has_guest() && !has_finished && (has_finished = !flows_are_asking()))
			finish();
		pollset_clear(&set);
		pollset_add(&set, JAIL_CONTROL_FD, POLLIN, &has_command);
		nic_watch(&set);
		udp_watch(&set);
		lookups_watch(&set);
		streams_watch(&set);
		pollset_wait(&set);
		udp_pump();
		lookups_pump();
		for (struct packet packet; nic_receive(&packet);)
			handle_packet(&packet);
		if (has_command && !handle_command())
			return;
		streams_pump();
	}
}

int main(void)
{
	extern const struct jail_filter stack_filter; /* from calls.c */
	struct error err;
	int frames;

	if (gateway_enter_jail(&frames, &err) < 0 || jail_seal(&stack_filter, &err) < 0)
		jail_fail(&err);
	nic_open(frames);
	serve();
	return EXIT_SUCCESS;
}
