/* Opens what a sandbox needs from the host. */
#pragma once

#include "program.h"

#define HOST_AGENT "vmm-agent"
#define HOST_MONITOR "vmm-monitor"

/* Returns a /dev/kvm that can boot Linux, or says what to do about it. */
int host_open_kvm(struct error *err);

/* Opens a regular file or block device that is not empty. WHAT it is for goes into errors. */
int host_open_input(const char *what, const char *path, int mode, struct error *err);

/* Opens a file that is installed beside this program. */
int host_open_installed(const char *what, const char *relative, struct error *err);

/* After an upgrade, this is still the agent that goes with this supervisor. */
int host_open_agent(struct error *err);

/* Opens a kernel or its modules, from beside this program or from where a checkout builds them. */
int host_open_for_guest(const char *what, const char *name, struct error *err);

int host_open_default_kernel(struct error *err);

/* Makes an unnamed file, for data that is thrown away when the sandbox ends. */
int host_open_scratch(struct error *err);

/* Returns the total of RAM and swap. */
uint64_t host_memory_bytes(void);
