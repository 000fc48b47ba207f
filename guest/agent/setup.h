/* What the agent does for the machine when it is the first process. */
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include "error.h"
#include "root_setup.h"
#include "wire.h"

/* parameters.c: the kernel's command line, and the supervisor's setup. */
int parameters_read_command_line(struct error *err);
int parameters_read_setup(int fd, struct wire_setup *setup, struct error *err);

/* A NUL follows the part. If the setup has none, the address is NULL. */
struct iovec parameters_part(enum wire_setup_part part);

/* The value of the last NAME=VALUE, or NULL. */
const char *parameter(const char *name);

/* modules.c: loads a module, and those that it needs, from ROOT/lib/modules. */
int module_load(const char *root, const char *name, struct error *err);

enum driver_need {
	DRIVER_OPTIONAL = 0,
	DRIVER_FOR_DISKS = 1,
	DRIVER_FOR_VSOCK = 2,
	DRIVER_FOR_NETWORK = 4,
};

/* Loads the drivers that are missing and can be found. Fails if one for NEEDS is not among them. */
int drivers_load(unsigned needs, struct error *err);

/* mounts.c */
int mounts_add_essential(struct error *err);
void mounts_add_customary(void);

#define ROOT_DISK "/vmm-disk" /* The root is mounted here before the switch to it. */

/*
 * Zeroing inode tables in the background would only fill a sparse file on the host, and to discard
 * what is deleted empties it again.
 */
#define EXT4_OPTIONS "noinit_itable,discard"

/* Mounts a file system, and loads its module if need be. WHAT names it in an error. */
int mounts_add(const char *what, const char *type, const char *source, const char *target,
	       unsigned long flags, const char *options, struct error *err);

/* Mounts FILE on the name PATH itself, even if that is a link. */
int mounts_cover(const char *path, const char *file);

/* Makes the mount at DIRECTORY the root, and frees the initramfs. */
int mounts_switch_root(const char *directory, struct error *err);

/* root.c: switches to the file system on DEVICE, or on one of its partitions. */
int root_enter(const char *device, struct error *err);

/* root_setup.c */
int root_setup_directory(const char *path, struct error *err);

/* Whether the guest boots with a gateway. It then needs a resolv.conf on which to mount ours. */
bool root_setup_has_gateway(void);
int root_setup_resolver(struct error *err);

/* Call the first while the initramfs is the root, and the second after root_setup_apply(). */
void root_setup_keep_modules(void);
int root_setup_mount_modules(struct error *err);

/* Adds what an image expects of a container runtime, and a place for the kernel's modules. */
int root_setup_apply(struct error *err);

/* resume.c: waits to be saved in the kernel cache, and returns in each sandbox, with its setup. */
int resume_await(struct error *err);

/* identity.c: gives the kernel's random numbers a seed from the host, at once. */
int identity_reseed(const uint8_t seed[WIRE_SEED_BYTES], struct error *err);

/* Makes a clone a machine of its own, as far as its root allows. */
void identity_assume(const char *machine_id);

/* Linux lets no program change its boot id, so a clone's monitor does that in memory. */
struct wire_boot_id identity_locate_boot_id(void);

/* hostname.c: sets the name, and makes sure that it and localhost can be looked up. */
int hostname_set(const char *hostname);

/* limits.c. Commands inherit the agent's resource limits. */
int limits_set_sysctl(const char *name, const char *value);
void limits_raise_sysctls(void);
void limits_allow_huge_pages(void);
void limits_raise_resources(void);

/* storage.c. The last two are for the present root. */
int storage_grow(const char *device, const char *mounted_at, struct error *err);
int storage_make_mount_points(struct error *err);
int storage_mount(struct error *err);

#define NETWORK_CARD "eth0"

/* network.c */
void network_raise_loopback(void);
int network_set_mac(const uint8_t mac[6], struct error *err);

/* Returns a vsock connection to the host, or -1. */
int network_dial_host(uint32_t own_port, uint32_t host_port);

/* ADDRESS has its prefix length. Either may be NULL. */
int network_configure(const char *address, const char *gateway, struct error *err);
int network_use_gateway(struct error *err);
struct sockaddr network_socket_address(uint32_t address);

/* TCP sockets that do not delay small writes. FLAGS is 0 or SOCK_NONBLOCK. */
int network_open_stream(int family, int flags);
int network_dial_loopback(int family, uint16_t port, int flags);

/* power.c: ends every process, leaves every disk clean, and calls reboot() with HOW. */
void power_down(int how);
