#include "cache_kernel.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "boot_files.h"
#include "clock.h"
#include "confine.h"
#include "fd.h"
#include "host.h"
#include "kernel_cache.h"
#include "monitor.h"
#include "monitor_copy.h"
#include "pages.h"
#include "reply.h"
#include "text.h"
#include "traffic.h"
#include "wire.h"

#define TIMEOUT_MS 120000 /* for each step */
#define DELAY_MS 1000
#define POISON_BYTE 0xcc

/*
 * Linux makes some keys as soon as its random numbers are ready. Without this, the CPU would make
 * them ready during the boot, and every sandbox would have those keys.
 */
#define WITHOUT_ENTROPY " random.trust_cpu=off"

static int plan(const struct cache_kernel_request *request, struct monitor_config *machine,
		struct error *err)
{
	struct boot_plan *boot = &machine->boot;
	int *fds = machine->fds, empty = fd_holding("", 0);

	FOR_EACH (fd, machine->fds)
		*fd = -1;
	boot->cpus = (unsigned)request->cpus;
	boot->memory_bytes = request->memory_bytes;
	boot->disks = (unsigned)MIN(request->disks, LAYOUT_MAX_DISKS);
	text_append(boot->command_line, sizeof(boot->command_line), "%s", request->command_line);
	for (unsigned i = 0; i < boot->disks; i++) {
		fds[MONITOR_FD_IMAGES + i] = empty;
		machine->disks[i].read_only = request->read_only_disks & BIT(i);
	}
	fds[MONITOR_FD_CONSOLE] = open("/dev/null", O_RDWR | O_CLOEXEC);
	fds[MONITOR_FD_TRAFFIC] = fd_holding(&(struct traffic){ 0 }, sizeof(struct traffic));
	if (empty < 0 || fds[MONITOR_FD_CONSOLE] < 0 || fds[MONITOR_FD_TRAFFIC] < 0)
		return fail_errno(err, "cannot make the machine's files");
	if ((fds[MONITOR_FD_KVM] = host_open_kvm(err)) < 0 ||
	    boot_files_open_kernel(request->kernel, machine, err) < 0)
		return -1;
	return boot_files_pack(request->kernel, NULL, NULL, machine, err);
}

static int await(struct monitor *monitor, enum monitor_event_kind kind, struct monitor_event *event,
		 struct error *err)
{
	enum jail_event found;

	do
		found = jail_wait(&monitor->jail, clock_after_ms(TIMEOUT_MS), -1, event, err);
	while (found == JAIL_SEALED);
	if (found < 0)
		return -1;
	return found == JAIL_MESSAGE && event->kind == kind
		       ? 0
		       : fail(err, "the kernel did not boot as it should");
}

/* Sends the monitor a request with a new connection, and returns our end of that. */
static int connect_to(struct monitor *monitor, struct monitor_request request, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	monitor_send(monitor, request, ends[1]);
	return ends[0];
}

/* Returns the agent's connection, which must stay open until the machine has been saved. */
static int boot_and_pause(struct monitor *monitor, const struct monitor_config *machine,
			  struct error *err)
{
	struct monitor_event event;
	char byte;

	if (monitor_spawn(monitor, err) < 0 || monitor_configure(monitor, machine, err) < 0)
		return -1;
	confine(CONFINE_PARENT);
	monitor_send(monitor, (struct monitor_request){ .kind = MONITOR_START }, -1);
	if (await(monitor, MONITOR_READY, &event, err) < 0 ||
	    await(monitor, MONITOR_DIAL, &event, err) < 0)
		return -1;
	AUTO_CLOSE int agent = connect_to(
		monitor, (struct monitor_request){ MONITOR_ANSWER, .id = event.dial.id }, err);
	if (agent < 0 ||
	    chunks_read_raw(&(struct chunks){ agent, .timeout_ms = TIMEOUT_MS }, &byte, 1, err) < 0)
		return -1;
	monitor_send(monitor, (struct monitor_request){ .kind = MONITOR_PAUSE }, -1);
	return await(monitor, MONITOR_PAUSED, &event, err) < 0 ? -1 : fd_take(&agent);
}

/* Linux fills what it frees of its own image and of the initrd with this byte. */
static bool is_freed(const uint8_t *page)
{
	return page[0] == POISON_BYTE && memcmp(page, page + 1, PAGE_BYTES - 1) == 0;
}

struct entry {
	int file;
	struct monitor_cache_footer footer;
	struct monitor_cache_extent extents[MONITOR_MAX_CACHE_EXTENTS];
};

static int add_page(struct entry *entry, uint64_t offset, const uint8_t *page, struct error *err)
{
	uint64_t *count = &entry->footer.extent_count;
	struct monitor_cache_extent *last = &entry->extents[MAX(*count, 1) - 1];

	if (*count && last->offset + last->size == offset)
		last->size += PAGE_BYTES;
	else if (*count < ARRAY_LEN(entry->extents))
		entry->extents[(*count)++] = (struct monitor_cache_extent){ offset, PAGE_BYTES };
	else
		return fail(err, "the kernel's memory is in too many pieces");
	entry->footer.page_bytes += PAGE_BYTES;
	return fd_write_all(entry->file, page, PAGE_BYTES) < 0
		       ? fail_errno(err, "cannot write the kernel")
		       : 0;
}

static int write_entry(struct monitor_copy *copy, int file, struct error *err)
{
	AUTO_FREE uint8_t *bytes = malloc(MONITOR_MAX_PIECE_BYTES);
	static struct entry entry;
	struct monitor_cache_footer *footer = &entry.footer;
	struct monitor_piece piece;

	if (!bytes)
		return fail(err, "out of memory");
	entry.file = file;
	do {
		if (monitor_copy_read(copy, &piece, bytes, err) < 0)
			return fail_within(err, "the monitor's copy of the kernel ");
		for (uint64_t at = 0; piece.kind == MONITOR_PAGES && at < piece.size;
		     at += PAGE_BYTES)
			if (!is_freed(bytes + at) &&
			    add_page(&entry, piece.offset + at, bytes + at, err) < 0)
				return -1;
	} while (piece.kind != MONITOR_END);
	footer->state_bytes = piece.size;
	if (fd_write_all(file, bytes, piece.size) < 0 ||
	    fd_write_all(file, entry.extents, footer->extent_count * sizeof(*entry.extents)) < 0 ||
	    fd_write_all(file, footer, sizeof(*footer)) < 0)
		return fail_errno(err, "cannot write the kernel");
	return 0;
}

static int save(struct monitor *monitor, const struct monitor_config *machine,
		const struct kernel_cache *cache, struct error *err)
{
	const struct monitor_request request = { MONITOR_COPY, .flags = MONITOR_WITH_STATE };
	AUTO_CLOSE int file = kernel_cache_draft(cache, err);
	AUTO_CLOSE int stream = file < 0 ? -1 : connect_to(monitor, request, err);
	struct monitor_copy copy = { &(struct chunks){ stream, .timeout_ms = TIMEOUT_MS },
				     .memory_bytes = machine->boot.memory_bytes };

	if (stream < 0 || write_entry(&copy, file, err) < 0)
		return -1;
	/* NFS sends the writes when the file is closed, which changes its time. */
	if (close(fd_take(&file)) < 0)
		return fail_errno(err, "cannot write the kernel");
	return kernel_cache_commit(cache, err);
}

int cache_kernel(const struct cache_kernel_request *request, struct error *err)
{
	static struct monitor_config machine = { .is_savable = true, .is_for_cache = true };
	struct kernel_cache cache = { .directory = request->fds.directory };
	struct monitor monitor = { 0 };

	/* If the CPU or the memory is short, a sandbox comes first. */
	setpriority(PRIO_PROCESS, 0, PRIO_MAX);
	file_write_text("/proc/self/oom_score_adj", "1000");
	if (chdir("/") < 0)
		return fail_errno(err, "cannot leave the working directory");
	/* A short run ends first, so that we do not compete with it. */
	poll(&(struct pollfd){ .fd = HELPER_CLIENT_FD, .events = POLLIN }, 1, DELAY_MS);
	if (plan(request, &machine, err) < 0 ||
	    kernel_cache_name(&cache, request->kernel, &machine, err) < 0)
		return -1;
	text_append(machine.boot.command_line, sizeof(machine.boot.command_line), WITHOUT_ENTROPY);
	AUTO_CLOSE int agent = boot_and_pause(&monitor, &machine, err);
	int result = agent < 0 ? -1 : save(&monitor, &machine, &cache, err);
	jail_end(&monitor.jail);
	kernel_cache_tidy(&cache);
	return result;
}
