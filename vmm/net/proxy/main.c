/*
 * vmm-proxy: the gateway process that carries each granted flow to its server. It checks the name
 * that the guest claims in TLS or HTTP, and injects secrets. It can neither connect nor send to an
 * address, and never sees a frame.
 */
#include <openssl/crypto.h>
#include <time.h>

#include "authority.h"
#include "fd.h"
#include "flow.h"
#include "gateway_jail.h"

extern const struct jail_filter proxy_filter; /* from calls.c */

static struct {
	size_t count;
	struct flow *items[GATEWAY_MAX_FLOWS];
	bool guest_has_gone;
} flows;

static int read_settings(int file, size_t size, struct error *err)
{
	char *text = allocate(size);

	if (fd_read_at(file, text, size, 0) != (ssize_t)size)
		return fail_errno(err, "cannot read the settings");
	return settings_load(text, size, err);
}

static void carry(const struct flow_spec *spec, int fds[3])
{
	struct flow *flow = allocate(sizeof(*flow));

	flow_open(flow, spec, fds);
	if (flows.count < ARRAY_LEN(flows.items) && fds[1] >= 0) {
		flows.items[flows.count++] = flow;
	} else {
		flow_reset(flow, END_FAILED, "the gateway has no room for more connections");
		free(flow);
	}
	fds[0] = fds[1] = fds[2] = -1;
}

static void cut(uint32_t id)
{
	FOR_EACH_IN (flow, &flows)
		if (flow->spec.id == id && flow->stage != STAGE_OVER)
			flow_reset(flow, END_CLOSED, NULL);
}

/* Returns 0 once the supervisor has hung up. */
static int handle_command(struct error *err)
{
	struct proxy_command command;
	int fds[3], result = 1;

	if (!jail_read(&command, sizeof(command), fds, ARRAY_LEN(fds)))
		return 0;
	if (command.kind == PROXY_CARRY)
		carry(&command.carry, fds);
	else if (command.kind == PROXY_CUT)
		cut(command.cut_flow);
	else if (command.kind == PROXY_FINISH)
		flows.guest_has_gone = true;
	else if (read_settings(fds[0], command.settings_bytes, err) < 0)
		result = -1;
	fd_close(fds);
	return result;
}

static void pump_all(void)
{
	size_t kept = 0;

	FOR_EACH_IN (flow, &flows) {
		if (flow->stage != STAGE_OVER)
			flow_pump(flow);
		if (flow->stage != STAGE_OVER && flows.guest_has_gone && flow->server.is_shut)
			flow_close(flow);
		if (flow->stage != STAGE_OVER)
			flows.items[kept++] = flow;
		else
			free(flow);
	}
	flows.count = kept;
}

static int serve(struct error *err)
{
	static struct pollset set;
	int result = 1;

	for (bool has_command; result > 0; pump_all()) {
		pollset_clear(&set);
		pollset_add(&set, JAIL_CONTROL_FD, POLLIN, &has_command);
		FOR_EACH_IN (flow, &flows)
			flow_watch(flow, &set);
		pollset_wait(&set);
		if (has_command)
			result = handle_command(err);
	}
	return result;
}

int main(void)
{
	struct error err;
	int authority;

	if (gateway_enter_jail(&authority, &err) < 0)
		jail_fail(&err);
	/* On first use, each of these makes system calls that the filter would refuse. */
	(void)!arc4random();
	tzset();
	OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
	if (jail_seal(&proxy_filter, &err) < 0 ||
	    (authority >= 0 ? authority_make(authority, &err) : serve(&err)) < 0)
		jail_fail(&err);
	return EXIT_SUCCESS;
}
