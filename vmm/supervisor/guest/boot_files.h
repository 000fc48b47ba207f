/* Opens the kernel, and packs the initramfs that holds the agent. */
#pragma once

#include <sys/uio.h>

#include "monitor_protocol.h"

/* KERNEL is as in struct vmm_config. */
bool boot_files_are_ours(const char *kernel);
int boot_files_open_kernel(const char *kernel, struct monitor_config *monitor, struct error *err);

/* Opens the archive of the full kernel's modules. */
int boot_files_open_modules(struct error *err);

/* INITRD and the agent's SETUP may be NULL. */
int boot_files_pack(const char *kernel, const char *initrd, const struct iovec *setup,
		    struct monitor_config *monitor, struct error *err);
