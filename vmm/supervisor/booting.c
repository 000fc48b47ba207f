#include "booting.h"

#include <unistd.h>

#include "quota.h"

int booting_clean_outside(struct sandbox *sandbox, struct error *err)
{
	struct record_writer *writer = &sandbox->writer;

	if (writer->vsock_file[0])
		vsock_remove_stale(writer->vsock_file);
	writer->vsock_file[0] = '\0';
	if (writer->cgroup[0] && quota_remove(writer->cgroup, err) < 0)
		return -1;
	writer->cgroup[0] = '\0';
	return 0;
}

void booting_drop_guest(struct sandbox *sandbox, bool keeps_ports)
{
	struct error ignored;

	/* The layers of a persistent sandbox need their root's digest, even if it comes late. */
	if (!sandbox->record.is_persistent || state_is_being_removed(sandbox->state))
		helper_close(&sandbox->inputs.helper);
	if (sandbox->guest)
		guest_free(sandbox->guest);
	sandbox->guest = NULL;
	if (keeps_ports)
		network_sleep(&sandbox->network, &ignored);
	else
		network_close(&sandbox->network);
	booting_clean_outside(sandbox, &ignored);
}

static int abandon_boot(struct sandbox *sandbox)
{
	booting_drop_guest(sandbox, sandbox->state == STATE_SLEEPING);
	return -1;
}

static void notify_of_boot(void *context, enum reply_kind kind, uint64_t value, const char *text)
{
	struct clients *clients = context;

	clients_notify(clients, WAIT_JOB, kind, value, text);
	clients_notify(clients, WAIT_READY, kind, value, text);
	if (kind == REPLY_WARNING)
		clients_warn(clients, WAIT_TURN, text);
}

static int remember_vsock(struct sandbox *sandbox, const char *path, struct error *err)
{
	char *file = sandbox->writer.vsock_file;

	if (path[0] != '/' && !getcwd(file, PATH_MAX))
		return fail_errno(err, "cannot tell where the socket %s is", path);
	text_append(file, sizeof(sandbox->writer.vsock_file), "%s%s", file[0] ? "/" : "", path);
	return sandbox_write_record(sandbox, err);
}

/* The record names the cgroup before that exists, so none is ever forgotten. */
static int set_quota(struct sandbox *sandbox, struct error *err)
{
	uint64_t percent = sandbox->record.config.cpu_quota_percent;
	char *cgroup = sandbox->writer.cgroup;
	char path[PATH_MAX];

	if (percent && !cgroup[0]) {
		if (quota_choose(sandbox->record.id, path, err) < 0)
			return -1;
		memcpy(cgroup, path, sizeof(path));
		if (sandbox_write_record(sandbox, err) < 0)
			return -1;
	}
	return cgroup[0] ? quota_set(cgroup, percent, err) : 0;
}

int booting_apply_quota(struct sandbox *sandbox, struct error *err)
{
	const char *cgroup = sandbox->writer.cgroup;
	struct guest *guest = sandbox->guest;

	if (set_quota(sandbox, err) < 0)
		return -1;
	if (!guest)
		return booting_clean_outside(sandbox, err);
	if (cgroup[0] && guest->monitor.jail.is_running &&
	    quota_enter(cgroup, guest->monitor.jail.pid, err) < 0)
		return -1;
	return network_enter_cgroup(&sandbox->network, err);
}

int booting_configure_network(struct sandbox *sandbox, const struct vmm_config *given,
			      const char *authority, struct error *err)
{
	struct network_config *net_config;

	if (!config_wants_gateway(&sandbox->record.config))
		return 1;
	int result = network_prepare_config(&sandbox->network, given, authority, &net_config, err);
	if (result > 0)
		network_apply_config(&sandbox->network, net_config);
	return result;
}

static int open_network(struct sandbox *sandbox, struct error *err)
{
	const char *warning = sandbox->network.config->warning.text;
	int frames = network_open(&sandbox->network, err);

	if (frames < 0)
		return -1;
	guest_plug(sandbox->guest, frames);
	if (warning[0])
		notify_of_boot(&sandbox->clients, REPLY_WARNING, 0, warning);
	return 0;
}

int booting_apply_claim(struct sandbox *sandbox, struct error *err)
{
	const struct network_config *net_config = sandbox->network.config;

	if (booting_apply_quota(sandbox, err) < 0 || (net_config && open_network(sandbox, err) < 0))
		return -1;
	if (net_config)
		agent_set_network(&sandbox->guest->agent, net_config->for_agent);
	agent_apply_pids(&sandbox->guest->agent);
	guest_apply_rates(sandbox->guest);
	record_writer_set_timer(&sandbox->writer);
	return 0;
}

int booting_plan(struct sandbox *sandbox, bool has_agent, const struct checkpoint *saved,
		 int console[2], struct error *err)
{
	const struct network_config *net_config = sandbox->network.config;
	const char *vsock = sandbox->record.config.vsock, *cgroup = sandbox->writer.cgroup;
	const struct plan plan = { .record = &sandbox->record,
				   .directory = sandbox->writer.directory.fd,
				   .is_persistent = !sandbox->is_run,
				   .has_agent = has_agent,
				   .network_config = net_config ? &net_config->for_agent : NULL,
				   .saved = saved };

	sandbox->writer.vsock_file[0] = '\0';
	if (!net_config)
		network_close(&sandbox->network);
	sandbox->guest =
		guest_plan(&plan, &sandbox->tasks,
			   (struct guest_listener){ notify_of_boot, &sandbox->clients }, err);
	if (!sandbox->guest || (vsock && remember_vsock(sandbox, vsock, err) < 0) ||
	    set_quota(sandbox, err) < 0 || (net_config && open_network(sandbox, err) < 0))
		return abandon_boot(sandbox);
	guest_build(sandbox->guest, cgroup[0] ? cgroup : NULL, console);
	return 0;
}

/* The record must have stopped saying that it sleeps before the guest can change its disk. */
int booting_start(struct sandbox *sandbox, struct error *err)
{
	const struct monitor_config *machine = &sandbox->guest->config;

	if (guest_start(sandbox->guest, err) < 0)
		return abandon_boot(sandbox);
	if (!machine->is_restored || machine->is_clone)
		sandbox->record.started_at_ms = clock_wall_ms();
	if (sandbox_try_transition(sandbox, machine->is_restored ? TRIGGER_RESTORE : TRIGGER_BOOT,
				   err) < 0)
		return abandon_boot(sandbox);
	sandbox->ending.how = GUEST_ALIVE;
	sandbox->ending.why.known = false;
	return 0;
}

int booting_restart(struct sandbox *sandbox, const struct checkpoint *saved, struct error *err)
{
	char *digest = sandbox->writer.rootfs_digest;
	bool logs_inputs = !saved || (sandbox->record.config.rootfs && !digest[0]);

	sandbox->events.has_failed = false;
	if (booting_plan(sandbox, true, saved, NULL, err) < 0)
		return -1;
	if (logs_inputs && inputs_log(&sandbox->inputs, &sandbox->guest->config, &sandbox->events,
				      digest, err) < 0)
		return abandon_boot(sandbox);
	return booting_start(sandbox, err);
}

int booting_reopen(struct sandbox *sandbox, struct error *err)
{
	struct directory *directory = &sandbox->writer.directory;

	if (directory->listener < 0 && directory_listen(directory, err) < 0)
		return -1;
	return events_are_open(&sandbox->events)
		       ? 0
		       : events_open(&sandbox->events, &sandbox->record, err);
}
