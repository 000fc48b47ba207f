#include "update.h"

#include "booting.h"
#include "disks.h"
#include "fd.h"
#include "moved_root.h"
#include "settings.h"

/* What has been made ready for the network, and takes effect only if all else does. */
struct network_change {
	struct network_config *net_config;
	int frames; /* The monitor's end of a new gateway's socket, or -1. */
};

/* Returns 1, or 0 if the network's authority is not ready yet, or -1. */
static int prepare_network(struct sandbox *sandbox, const struct vmm_config *changes,
			   struct network_change *change, struct error *err)
{
	struct network *network = &sandbox->network;

	if (!config_wants_gateway(changes))
		return 1;
	if (sandbox->guest && !sandbox->guest->has_agent &&
	    (network->state == NETWORK_OFF || changes->secrets))
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox runs its own init, which cannot be given a network or "
			       "secrets now");
	int result = network_prepare_config(network, changes, NULL, &change->net_config, err);
	if (result <= 0)
		return result;
	if (network->state == NETWORK_BROKEN || (network->state == NETWORK_OFF && !sandbox->guest))
		return 1;
	if (network->state != NETWORK_OFF)
		return ports_set(&network->ports, sandbox->record.config.publish, err) < 0 ? -1 : 1;
	change->frames = network_open(network, err);
	return change->frames < 0 ? -1 : 1;
}

static void abandon_network(struct sandbox *sandbox, struct network_change *change)
{
	struct error ignored;

	if (change->frames >= 0)
		network_close(&sandbox->network);
	else if (change->net_config && sandbox->network.state != NETWORK_BROKEN &&
		 sandbox->network.state != NETWORK_OFF)
		ports_set(&sandbox->network.ports, sandbox->record.config.publish, &ignored);
	fd_close(&change->frames);
	network_config_free(change->net_config);
}

static void commit_network(struct sandbox *sandbox, const struct network_change *change)
{
	if (!change->net_config)
		return;
	network_apply_config(&sandbox->network, change->net_config);
	if (sandbox->guest)
		agent_set_network(&sandbox->guest->agent, change->net_config->for_agent);
	if (change->frames >= 0)
		guest_plug(sandbox->guest, change->frames);
}

static int check_new_root(const struct sandbox *sandbox, struct error *err)
{
	if (disks_check_root(&sandbox->record, sandbox->writer.directory.fd, err) == 0)
		return 0;
	err->code = VMM_ERROR_INVALID;
	return -1;
}

/* The sandbox has the new record already. Returns as update_sandbox() does. */
static int apply(struct sandbox *sandbox, const struct vmm_config *changes,
		 struct network_change *change, struct error *err)
{
	const struct record asked = { .config = *changes };

	if (changes->rootfs && check_new_root(sandbox, err) < 0)
		return -1;
	int result = prepare_network(sandbox, changes, change, err);
	if (result <= 0)
		return result;
	if ((changes->cpu_quota_percent && booting_apply_quota(sandbox, err) < 0) ||
	    sandbox_write_record(sandbox, err) < 0 ||
	    events_record(&sandbox->events, EVENT_UPDATE,
			  json_pack("{so}", "options", events_describe(&asked)), err) < 0)
		return -1;
	return 1;
}

int update_sandbox(struct sandbox *sandbox, const struct vmm_config *changes, struct error *err)
{
	struct record old = sandbox->record, updated;
	struct network_change change = { .frames = -1 };
	struct error ignored;

	if (settings_update(&old, changes, &updated, err) < 0)
		return -1;
	sandbox->record = updated;
	int result = apply(sandbox, changes, &change, err);
	if (result <= 0) {
		record_free(&sandbox->record);
		sandbox->record = old;
	}
	if (result < 0) {
		abandon_network(sandbox, &change);
		booting_apply_quota(sandbox, &ignored);
		sandbox_write_record(sandbox, NULL);
	}
	if (result <= 0)
		return result;
	record_free(&old);
	commit_network(sandbox, &change);
	record_writer_set_timer(&sandbox->writer);
	if (sandbox->guest)
		guest_apply_rates(sandbox->guest);
	return changes->rootfs && moved_root_update_snapshots(changes->rootfs, err) < 0 ? -1 : 1;
}
