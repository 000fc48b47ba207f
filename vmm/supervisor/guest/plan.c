#include "plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cpio.h"
#include "disks.h"
#include "fd.h"
#include "host.h"
#include "image.h"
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

/* The gateway takes a frame at once, so transmit interrupts would only double the interrupts. */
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

static bool is_profile(const struct vmm_config *config, const char *profile)
{
	return strcmp(config->kernel ?: KERNEL_STRIPPED, profile) == 0;
}

static int open_kernel(const struct vmm_config *config, struct monitor_config *monitor,
		       struct error *err)
{
	int *fd = &monitor->fds[MONITOR_FD_KERNEL];

	if (is_profile(config, KERNEL_STRIPPED) && (*fd = host_open_default_kernel(err)) < 0)
		text_append(err->text, sizeof(err->text), "; name a kernel with `--kernel`");
	else if (is_profile(config, KERNEL_FULL) &&
		 (*fd = host_open_for_guest("the full kernel", "vmlinux-full", err)) < 0)
		text_append(err->text, sizeof(err->text),
			    "; build it with tools/build full, and install again");
	else if (*fd < 0)
		*fd = host_open_input("the kernel", config->kernel, O_RDONLY, err);
	if (*fd < 0)
		return -1;
	if (kernel_image_inspect(*fd, &monitor->boot.kernel, err) < 0)
		return fail_within(err, "the kernel %s ", config->kernel ?: "that is installed");
	return 0;
}

/* The modules are an archive of their own, which the kernel unpacks with the others. */
static int add_modules(int archive, struct error *err)
{
	AUTO_CLOSE int modules =
		host_open_for_guest("the full kernel's modules", "modules-full.cpio", err);
	ssize_t size;

	if (modules < 0)
		return -1;
	for (off_t at = 0; (size = sendfile(archive, modules, &at, GIB)) > 0;)
		continue;
	return size < 0 ? fail_errno(err, "cannot pack the full kernel's modules") : 0;
}

static int add_file(int archive, const char *name, mode_t mode, const void *data, size_t size)
{
	AUTO_CLOSE int fd = fd_holding(data, size);

	return fd < 0 ? -1
		      : cpio_write(archive,
				   &(struct cpio_entry){ name, S_IFREG | mode, .contents = fd });
}

/* Writes our initramfs up to the agent's contents, which the monitor reads from their own file. */
static int pack(const struct vmm_config *config, int setup, const struct iovec *network,
		const int *archives, struct error *err)
{
	const int ours = archives[BOOT_OUR_ARCHIVE];
	const char *text = config->cloud_init;
	const struct cpio_entry entries[] = {
		{ "dev", .mode = S_IFDIR | 0755 },
		{ "dev/console", S_IFCHR | 0600, .device = makedev(5, 1) },
		{ WIRE_SETUP_FILE, S_IFREG | 0644, .contents = setup },
	}, agent = { HOST_AGENT, S_IFREG | 0755, .contents = archives[BOOT_AGENT] };

	FOR_EACH (entry, entries)
		if (ours < 0 || cpio_write(ours, entry) < 0)
			return fail_errno(err, "cannot pack the agent");
	if ((text && add_file(ours, WIRE_USER_DATA_FILE, 0600, text, strlen(text)) < 0) ||
	    (network &&
	     add_file(ours, WIRE_NETWORK_FILE, 0600, network->iov_base, network->iov_len) < 0))
		return fail_errno(err, "cannot pack the agent's files");
	if (is_profile(config, KERNEL_FULL) && add_modules(ours, err) < 0)
		return -1;
	return cpio_write_header(ours, &agent) < 0 ? fail_errno(err, "cannot pack the agent") : 0;
}

static int open_archives(const struct vmm_config *config, int setup, const struct iovec *network,
			 struct monitor_config *monitor, struct error *err)
{
	int *archives = &monitor->fds[MONITOR_FD_ARCHIVES];
	const char *initrd = config->initrd;

	archives[BOOT_AGENT] = host_open_installed("the agent", HOST_AGENT, err);
	if (archives[BOOT_AGENT] < 0)
		return -1;
	archives[BOOT_OUR_ARCHIVE] = memfd_create("initramfs", MFD_CLOEXEC);
	if (pack(config, setup, network, archives, err) < 0)
		return -1;
	if (initrd) {
		archives[BOOT_USER_INITRD] = host_open_input("the initrd", initrd, O_RDONLY, err);
		if (archives[BOOT_USER_INITRD] < 0)
			return -1;
	}
	for (int i = 0; i < BOOT_ARCHIVE_COUNT; i++)
		monitor->boot.archive_bytes[i] =
			archives[i] < 0 ? 0 : (uint64_t)lseek(archives[i], 0, SEEK_END);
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
	if (config_wants_gateway(config))
		text_append(line, capacity, FOR_GATEWAY);
	if (config->ip)
		text_append(line, capacity, " vmm.ip=%s", config->ip);
	if (config->gateway)
		text_append(line, capacity, " vmm.gateway=%s", config->gateway);
	size_t room = capacity - MIN(capacity, strlen(line) + sizeof(" "));
	if (config->append && !text_append(line, capacity, " %s", config->append))
		return fail(err,
			    "the kernel command line is too long: `--append` has %zu bytes, and "
			    "there is room for %zu",
			    strlen(config->append), room);
	return 0;
}

/* Returns a file that holds the agent's setup. */
static int plan_storage(const struct plan *plan, struct monitor_config *monitor, struct error *err)
{
	const struct record *record = plan->record;
	const struct vmm_config *config = &record->config;
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *setup = text_stream_open(&text, &size);

	if (!setup)
		return fail(err, "out of memory");
	if (disks_open(plan, monitor, setup, err) < 0)
		return -1;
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
	int fd = ferror(setup) ? -1 : fd_holding(text, size);
	return fd < 0 ? fail_errno(err, "cannot pack the agent's setup") : fd;
}

static int plan_boot(const struct plan *plan, struct monitor_config *monitor, struct error *err)
{
	const struct vmm_config *config = &plan->record->config;

	if (open_kernel(config, monitor, err) < 0)
		return -1;
	AUTO_CLOSE int setup = plan_storage(plan, monitor, err);
	if (setup < 0 || open_archives(config, setup, plan->network_config, monitor, err) < 0 ||
	    check_fit(config, &monitor->boot, err) < 0 || plan_network(config, monitor, err) < 0)
		return -1;
	return write_command_line(plan, &monitor->boot, err);
}

static int plan_restore(const struct plan *plan, struct monitor_config *monitor, struct error *err)
{
	const struct record *record = plan->record;
	AUTO_CLOSE int setup = plan_storage(plan, monitor, err);

	if (setup < 0 || plan_network(&record->config, monitor, err) < 0)
		return -1;
	monitor->is_restored = true;
	monitor->boot.has_our_kernel = is_profile(&plan->saved->record.config, KERNEL_STRIPPED) ||
				       is_profile(&plan->saved->record.config, KERNEL_FULL);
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

int plan_machine(const struct plan *plan, struct monitor_config *monitor, struct error *err)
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
	if ((plan_is_warm(plan) ? plan_restore : plan_boot)(plan, monitor, err) < 0)
		return -1;
	*traffic = fd_holding(&(struct traffic){ 0 }, sizeof(struct traffic));
	return *traffic < 0 ? fail_errno(err, "cannot make a file in memory") : 0;
}
