#include "kernel_cache.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot_files.h"
#include "clock.h"
#include "fd.h"
#include "free_space.h"
#include "helper.h"
#include "home.h"
#include "host.h"
#include "image.h"
#include "supervisor_protocol.h"
#include "tree.h"

#define MAX_ENTRIES 16
#define MAX_MEMORY_BYTES (8 * GIB) /* An entry has 16 MiB of Linux's tables for each GiB. */
#define LOCK "lock"
#define DRAFT "draft"

/* An entry gets this as its time of modification, so any later write shows. */
static const struct timespec intact = { .tv_sec = 1000000000 };

static uint64_t find_read_only_disks(const struct monitor_config *machine)
{
	uint64_t bits = 0;

	for (unsigned i = 0; i < machine->boot.disks; i++)
		bits |= machine->disks[i].read_only ? BIT(i) : 0;
	return bits;
}

static int hash_identity(crypto_generichash_state *state, int fd)
{
	struct stat file;

	if (fstat(fd, &file) < 0)
		return -1;
	struct file_identity identity = file_identity(&file);
	return crypto_generichash_update(state, (const void *)&identity, sizeof(identity));
}

int kernel_cache_name(struct kernel_cache *cache, const char *kernel,
		      const struct monitor_config *machine, struct error *err)
{
	const struct boot_plan *boot = &machine->boot;
	const uint64_t shape[] = { boot->cpus, boot->memory_bytes, boot->disks,
				   find_read_only_disks(machine) };
	bool is_full = strcmp(kernel ?: "", KERNEL_FULL) == 0;
	char path[PATH_MAX], boot_id[40] = "";
	AUTO_CLOSE int monitor = program_open(HOST_MONITOR, path, err);
	AUTO_CLOSE int modules = is_full ? boot_files_open_modules(err) : -1;
	uint8_t hash[KERNEL_CACHE_NAME_BYTES / 2];
	crypto_generichash_state state;

	crypto_generichash_init(&state, NULL, 0, sizeof(hash));
	if (file_read_text("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id)) < 0 ||
	    hash_identity(&state, monitor) < 0 ||
	    hash_identity(&state, machine->fds[MONITOR_FD_KERNEL]) < 0 ||
	    hash_identity(&state, machine->fds[MONITOR_FD_ARCHIVES + BOOT_AGENT]) < 0 ||
	    (is_full && hash_identity(&state, modules) < 0))
		return fail_errno(err, "cannot tell what a cached kernel depends on");
	crypto_generichash_update(&state, (const void *)boot_id, sizeof(boot_id));
	crypto_generichash_update(&state, (const void *)shape, sizeof(shape));
	crypto_generichash_update(&state, (const void *)boot->command_line,
				  strlen(boot->command_line));
	crypto_generichash_final(&state, hash, sizeof(hash));
	sodium_bin2hex(cache->name, sizeof(cache->name), hash, sizeof(hash));
	return 0;
}

/* An initrd and the words of `append` are the user's own, and a boot must see them. */
static bool can_be_cached(const struct vmm_config *config, const struct boot_plan *boot)
{
	return boot->has_our_kernel && !config->initrd && !config->append &&
	       boot->memory_bytes <= MAX_MEMORY_BYTES && strcmp(config->boot ?: "", BOOT_FULL) != 0;
}

int kernel_cache_open(struct kernel_cache *cache, const struct vmm_config *config,
		      const struct monitor_config *machine)
{
	struct error ignored;
	struct stat status;

	if (!can_be_cached(config, &machine->boot) ||
	    kernel_cache_name(cache, config->kernel, machine, &ignored) < 0 ||
	    (cache->directory = home_open(HOME_KERNELS, &ignored)) < 0)
		return -1;
	AUTO_CLOSE int entry = openat(cache->directory, cache->name,
				      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (entry < 0 || fstat(entry, &status) < 0 || !S_ISREG(status.st_mode) ||
	    memcmp(&status.st_mtim, &intact, sizeof(intact)) != 0)
		return -1;
	return fd_take(&entry);
}

void kernel_cache_discard(const struct kernel_cache *cache)
{
	tree_remove(cache->directory, cache->name);
}

void kernel_cache_fill(const struct kernel_cache *cache, const char *kernel,
		       const struct monitor_config *machine)
{
	const struct boot_plan *boot = &machine->boot;
	/* The connection stays open, since its end tells that process that we have exited. */
	static struct helper helper = { -1, -1 };
	struct error ignored;

	if (free_space_check(cache->directory, KERNEL_CACHE_MAX_BYTES, &ignored) < 0)
		return;
	AUTO_CLOSE int lock = openat(cache->directory, LOCK,
				     O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
		return;
	helper_close(&helper);
	helper_start(&helper, HELPER_SUPERVISOR,
		     REQUEST(cache_kernel_request, kernel, boot->command_line, boot->cpus,
			     boot->memory_bytes, boot->disks, find_read_only_disks(machine),
			     { cache->directory, lock }),
		     &ignored);
	helper_reap(&helper);
}

int kernel_cache_draft(const struct kernel_cache *cache, struct error *err)
{
	tree_remove(cache->directory, DRAFT);
	int draft = openat(cache->directory, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	return draft < 0 ? fail_errno(err, "cannot write to " HOME_IN_WORDS) : draft;
}

int kernel_cache_commit(const struct kernel_cache *cache, struct error *err)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, intact };

	kernel_cache_discard(cache);
	if (utimensat(cache->directory, DRAFT, times, AT_SYMLINK_NOFOLLOW) < 0 ||
	    renameat(cache->directory, DRAFT, cache->directory, cache->name) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	return 0;
}

/* Returns whether the cache was beyond its bounds, and is now smaller. */
static bool evict_oldest(int directory)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(directory, ".");
	char oldest[NAME_MAX + 1] = "";
	uint64_t oldest_ns = UINT64_MAX, bytes = 0, count = 0;
	struct stat file;

	for (const char *name; listing && (name = tree_next(listing));) {
		if (strcmp(name, LOCK) == 0 ||
		    fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		uint64_t made_ns =
			(uint64_t)file.st_ctim.tv_sec * NS_PER_S + (uint64_t)file.st_ctim.tv_nsec;
		if (made_ns < oldest_ns)
			snprintf(oldest, sizeof(oldest), "%s", name);
		oldest_ns = MIN(oldest_ns, made_ns);
		bytes += (uint64_t)file.st_size;
		count++;
	}
	return (count > MAX_ENTRIES || bytes > KERNEL_CACHE_MAX_BYTES) &&
	       tree_remove(directory, oldest) == 0;
}

void kernel_cache_tidy(const struct kernel_cache *cache)
{
	tree_remove(cache->directory, DRAFT);
	while (evict_oldest(cache->directory))
		continue;
}
