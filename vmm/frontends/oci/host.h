/*
 * What a container has on the host besides its sandbox. Each part records what it makes in the
 * state, so that delete can remove it.
 */
#pragma once

#include "bundle.h"

/* cgroup.c: makes the container's cgroup with its limits, and moves this process there. */
int cgroup_join(struct container *container, const struct bundle *bundle, bool by_systemd,
		struct error *err);

/* cgroup.c: these join the existing cgroup, list its pids as an array, and remove it. */
int cgroup_enter(const struct container *container, struct error *err);
json_t *cgroup_list(const struct container *container);
int cgroup_remove(const struct container *container, struct error *err);

#define ROOT_NAME_BYTES 64

/* root.c: imports a root directory as an image, or finds the image from an earlier import. */
int root_provide(struct container *container, const char *root, uint64_t jail,
		 char image[ROOT_NAME_BYTES], struct error *err);

#define GUEST_TAP "vmm0"

/* The interface that CNI has put in this process's network namespace. */
struct nic {
	char name[16], mac[18], address[20];
	uint64_t mtu;
	struct texts routes, neighbours;
};

/* nic.c: returns 1, or 0 if no NIC has an IPv4 address. */
int nic_find(struct nic *nic, struct error *err);

/* redirect.c: makes GUEST_TAP, and redirects all frames between it and the NIC. */
int redirect_begin(struct container *container, const char *namespace, const struct nic *nic,
		   struct error *err);

/* redirect.c: undoes that, if the namespace still exists and no other guest uses it. */
void redirect_end(const struct container *container);

/* redirect.c: takes a lock on the network namespace. Returns a socket that holds it, or -1. */
int redirect_claim(void);

/*
 * evidence_store.c: the first writes the diff before the sandbox is removed, and the second the log
 * and the report after that.
 */
void evidence_take_diff(const struct container *container, struct vmm_sandbox *sandbox);
void evidence_complete(const struct container *container);

/* delete.c: removes all that the state names, and then the state. The shim must have ended. */
int delete_container(struct container *container, struct error *err);
