#include "plan.h"

#include <string.h>

#include "boot_files.h"
#include "disks.h"
#include "fd.h"
#include "host.h"
#include "ipv4.h"
#include "tap.h"
#include "text.h"
#include "text_stream.h"
#include "traffic.h"
#include "wire.h"

#define MAX_OVERCOMMIT 4 /* Memory costs nothing until the guest touches it. */

/*
 * pci=off saves a hundred exits for a bus that is not there, and the log level hides a "PCI: Fatal"
 * that is nothing of the kind. noreplace-smp spares a lone CPU from patching out six thousand lock
 * prefixes. ports_x86.c says why a panic must reboot, warmly.
 */
#define COMMAND_LINE                                                                            \
	"console=ttyS0 quiet loglevel=3 pci=off noreplace-smp panic=-1 reboot=acpi,panic_warm " \
	"rdinit=/" HOST_AGENT

/* Nobody could log in on the serial port, and without udev systemd would wait 90 s for it. */
#define BESIDE_INIT " systemd.mask=serial-getty@ttyS0.service"

/* The network is set up by the agent, or not at all. */
#define FOR_CLOUD_INIT " ci.ds=NoCloud ds=nocloud;s=file://" WIRE_SEED " network-config=disabled"

/*
 * The gateway takes a frame at once, so transmit interrupts would only double the interrupts. A
 * guest with no TAP can be given a gateway at any time.
 */
#define FOR_GATEWAY " virtio_net.napi_tx=0"

/*
 * A page or an object that the kernel uses again must not carry a finished command's variables into
 * a snapshot. init_on_free would write to all of memory at boot, and end free page reporting.
 */
#define FOR_SNAPSHOTS " init_on_alloc=1"

int plan_check_size(const struct vmm_config *config, struct error *err)
{
	uint64_t host = host_memory_bytes();

	if (config->cpus > LAYOUT_MAX_CPUS)
		return fail(err, "`--cpus` %lu is too many; the limit is %d", config->cpus,
			    LAYOUT_MAX_CPUS);
	if (config->memory_bytes < LAYOUT_MIN_MEMORY)
		return fail(err, "`--memory` is too small; the least is %luM",
			    LAYOUT_MIN_MEMORY / MIB);
	if (config->memory_bytes / MAX_OVERCOMMIT > host)
		return fail(err,
			    "`--memory` %luM is too large; this host has %luM of memory and swap",
			    config->memory_bytes / MIB, host / MIB);
	return 0;
}

static int check_fit(const struct vmm_config *config, const struct boot_plan *boot,
		     struct error *err)
{
	const char *what = config->initrd ? "the kernel and the initrd are" : "the kernel is";
	uint64_t needed = boot_memory_needed(boot);

	if (!needed)
		return fail(err, "%s too big for any amount of memory", what);
	if (needed > boot->memory_bytes)
		return fail(err, "%s too big for %luM of memory; give more than `--memory` %luM",
			    what, boot->memory_bytes / MIB, needed / MIB);
	return 0;
}

static int plan_network(const struct vmm_config *config, struct monitor_config *monitor,
			struct error *err)
{
	struct ipv4_network network;
	uint32_t gateway;

	if (config->ip && !ipv4_parse_network(config->ip, &network))
		return fail(err,
			    "`--ip` %s is not an IPv4 address with its prefix length, such as "
			    "10.0.0.2/24",
			    config->ip);
	if (config->gateway && !ipv4_parse(config->gateway, &gateway))
		return fail(err, "`--gateway` %s is not an IPv4 address", config->gateway);
	if (config->gateway && !config->ip)
		return fail(err, "`--gateway` needs `--ip`");
	if (config->ip && !config->tap)
		return fail(err, "`--ip` needs `--tap`");

	/* The same IP address gets the same MAC address, so the host's ARP cache stays right. */
	arc4random_buf(monitor->mac, sizeof(monitor->mac));
	if (config->ip)
		for (unsigned i = 1; i < sizeof(monitor->mac); i++)
			monitor->mac[i] = (uint8_t)((uint64_t)network.address >> 8 * (5 - i));
	monitor->mac[0] = 0x06; /* The address is unicast and locally administered. */
	if (!config->tap)
		return 0;
	monitor->fds[MONITOR_FD_FRAMES] = tap_open(config->tap, err);
	return monitor->fds[MONITOR_FD_FRAMES] < 0 ? -1 : 0;
}

static int write_command_line(const struct plan *plan, struct boot_plan *boot, struct error *err)
{
	const struct vmm_config *config = &plan->record->config;
	bool has_agent = plan->has_agent;
	size_t capacity =
		MIN(sizeof(boot->command_line), boot->kernel.header.cmdline_size + UINT64_C(1));
	char *line = boot->command_line;

	text_append(line, capacity, COMMAND_LINE);
	if (config->rootfs || config->image)
		text_append(line, capacity, " root=/dev/vda");
	if (!has_agent)
		text_append(line, capacity, " vmm.console=1");
	if (has_agent && config->init)
		text_append(line, capacity, BESIDE_INIT);
	if (plan->is_persistent)
		text_append(line, capacity, FOR_SNAPSHOTS);
	if (config->cloud_init)
		text_append(line, capacity, FOR_CLOUD_INIT);
	if (!config->tap)
		text_append(line, capacity, FOR_GATEWAY);
	size_t room = capacity - MIN(capacity, strlen(line) + sizeof(" "));
	if (config->append && !text_append(line, capacity, " %s", config->append))
		return fail(err,
			    "the kernel command line is too long: `--append` has %zu bytes, and "
			    "there is room for %zu",
			    strlen(config->append), room);
	return 0;
}

static void write_words(const struct plan *plan, FILE *setup)
{
	const struct record *record = plan->record;
	const struct vmm_config *config = &record->config;

	if (record->machine_id)
		fprintf(setup, WIRE_SETUP_HOSTNAME "=%s%c", config->name, '\0');
	if (record->machine_id && (plan->saved || config->read_only))
		fprintf(setup, WIRE_SETUP_MACHINE_ID "=%s%c", record->machine_id, '\0');
	if (plan->is_persistent)
		fprintf(setup, WIRE_SETUP_PERSISTENT "=1%c", '\0');
	if (config->pids)
		fprintf(setup, WIRE_SETUP_PIDS "=%lu%c", config->pids, '\0');
	if (config->image)
		fprintf(setup, WIRE_SETUP_DIRECTORY "=%.*s%c", PATH_MAX,
			record->command.directory ?: "/", '\0');
	if (config->init)
		fprintf(setup, WIRE_SETUP_INIT "=1%c", '\0');
	if (!config->tap)
		fprintf(setup, WIRE_SETUP_NETWORK "=%s%c",
			config_wants_gateway(config) ? "gateway" : "none", '\0');
	if (config->cloud_init)
		fprintf(setup, WIRE_SETUP_INSTANCE "=%s%c", record->id, '\0');
	if (config->ip)
		fprintf(setup, WIRE_SETUP_ADDRESS "=%s%c", config->ip, '\0');
	if (config->gateway)
		fprintf(setup, WIRE_SETUP_GATEWAY "=%s%c", config->gateway, '\0');
}

/* Opens the disks and the TAP, and writes what the agent must know of them and of the options. */
static int plan_devices(const struct plan *plan, struct monitor_config *monitor,
			struct agent_setup *setup, struct error *err)
{
	const struct vmm_config *config = &plan->record->config;
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *words = text_stream_open(&text, &size);

	if (!words)
		return fail(err, "out of memory");
	if (disks_open(plan, monitor, words, err) < 0 || plan_network(config, monitor, err) < 0)
		return -1;
	if (plan_is_warm(plan))
		return 0;
	write_words(plan, words);
	const struct iovec parts[WIRE_PART_COUNT] = {
		[WIRE_PART_WORDS] = { text, size },
		[WIRE_PART_USER_DATA] = { (void *)config->cloud_init,
					  strlen(config->cloud_init ?: "") },
		[WIRE_PART_NETWORK] =
			plan->network_config ? *plan->network_config : (struct iovec){ 0 },
	};
	return ferror(words) ? fail(err, "out of memory")
			     : agent_setup_compose(setup, parts, monitor, err);
}

static int plan_boot(const struct plan *plan, struct monitor_config *monitor,
		     struct agent_setup *setup, struct error *err)
{
	const struct vmm_config *config = &plan->record->config;

	if (boot_files_open_kernel(config->kernel, monitor, err) < 0 ||
	    plan_devices(plan, monitor, setup, err) < 0 ||
	    boot_files_pack(config->kernel, config->initrd, &setup->bytes, monitor, err) < 0 ||
	    check_fit(config, &monitor->boot, err) < 0)
		return -1;
	monitor->boot.has_our_kernel = boot_files_are_ours(config->kernel);
	return write_command_line(plan, &monitor->boot, err);
}

static int plan_restore(const struct plan *plan, struct monitor_config *monitor, struct error *err)
{
	const struct record *record = plan->record;

	if (plan_devices(plan, monitor, NULL, err) < 0)
		return -1;
	monitor->is_restored = true;
	monitor->boot.has_our_kernel = boot_files_are_ours(plan->saved->record.config.kernel);
	monitor->is_clone = strcmp(plan->saved->record.id, record->id) != 0;
	memcpy(monitor->mac, &plan->saved->mac, sizeof(monitor->mac));
	if (plan->saved->layout != LAYOUT_VERSION)
		return fail(err, "the saved machine has layout %lu, and this vmm has layout %d",
			    plan->saved->layout, LAYOUT_VERSION);
	if (!record->memory)
		return fail(err, "the saved machine has no memory");
	return disks_open_chain(plan->directory, record->memory, monitor->fds + MONITOR_FD_MEMORY,
				err) < 0
		       ? fail_within(err, "cannot use the guest's saved memory: ")
		       : 0;
}

int plan_machine(const struct plan *plan, struct monitor_config *monitor, struct agent_setup *setup,
		 struct error *err)
{
	struct vmm_config size = plan->record->config;
	int *traffic = &monitor->fds[MONITOR_FD_TRAFFIC];

	*monitor = (struct monitor_config){ .strict = size.jail != VMM_JAIL_BEST,
					    .is_savable = plan->is_persistent,
					    .rates = plan_rates(&size) };
	FOR_EACH (fd, monitor->fds)
		*fd = -1;
	if (plan_is_warm(plan)) {
		size.cpus = plan->saved->cpus;
		size.memory_bytes = plan->saved->memory_bytes;
	}
	if (plan_check_size(&size, err) < 0)
		return -1;
	monitor->boot.cpus = (unsigned)size.cpus;
	monitor->boot.memory_bytes = align_up(size.memory_bytes, MIB);
	arc4random_buf(monitor->boot.generation_id, sizeof(monitor->boot.generation_id));
	if (plan_is_warm(plan) ? plan_restore(plan, monitor, err) < 0
			       : plan_boot(plan, monitor, setup, err) < 0)
		return -1;
	*traffic = fd_holding(&(struct traffic){ 0 }, sizeof(struct traffic));
	return *traffic < 0 ? fail_errno(err, "cannot make a file in memory") : 0;
}
