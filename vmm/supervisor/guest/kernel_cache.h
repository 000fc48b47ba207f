/*
 * The cache of our kernels, each saved just after its boot. Such a kernel has seen no network, no
 * entropy, no option of a user's, and only disks of size zero. So any sandbox with the same machine
 * can resume it. ../cache_kernel.c makes the entries.
 *
 * An entry's name is a hash of all that it depends on. That includes the host's boot id, which
 * stands for its CPU and its KVM, and makes it safe not to sync the files. Nothing here is an error
 * for a sandbox: without an entry, its kernel boots.
 */
#pragma once

#include "monitor_protocol.h"
#include "vmm.h"

/* The values of `boot` in struct vmm_config. */
#define BOOT_CACHED "cached"
#define BOOT_FULL "full"

#define KERNEL_CACHE_MAX_BYTES (512 * MIB) /* for all the entries together */
#define KERNEL_CACHE_NAME_BYTES 33

struct kernel_cache {
	int directory; /* It is -1 if this sandbox has no more use for the cache. */
	char name[KERNEL_CACHE_NAME_BYTES];
};

/* For a machine that is planned to boot. Returns its entry, or -1. */
int kernel_cache_open(struct kernel_cache *cache, const struct vmm_config *config,
		      const struct monitor_config *machine);

/* Removes the entry, which has not worked. */
void kernel_cache_discard(const struct kernel_cache *cache);

/* Starts a process that makes the entry, unless one is at work already. It outlives the sandbox. */
void kernel_cache_fill(const struct kernel_cache *cache, const char *kernel,
		       const struct monitor_config *machine);

/* The rest is for that process. MACHINE has its kernel and its initramfs. */
int kernel_cache_name(struct kernel_cache *cache, const char *kernel,
		      const struct monitor_config *machine, struct error *err);

/* Returns an empty file. Whether or not it is committed, kernel_cache_tidy() must follow. */
int kernel_cache_draft(const struct kernel_cache *cache, struct error *err);
int kernel_cache_commit(const struct kernel_cache *cache, struct error *err);

/* Removes any draft, and the oldest entries beyond the bounds. */
void kernel_cache_tidy(const struct kernel_cache *cache);
