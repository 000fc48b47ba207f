/* What a container has on the host beside its sandbox. Each notes in the state what it makes. */
#pragma once

#include "bundle.h"

/* cgroup.c: makes the container's, with its limits, and moves this process there. */
int cgroup_join(struct container *container, const struct bundle *bundle, bool by_systemd,
		struct error *err);

/* cgroup.c: the first moves this process into one that exists. The second gives an array. */
int cgroup_enter(const struct container *container, struct error *err);
json_t *cgroup_list(const struct container *container);
int cgroup_remove(const struct container *container, struct error *err);

#define ROOT_NAME_BYTES 64

/* root.c: makes or finds the image of a root. */
int root_provide(struct container *container, const char *root, uint64_t jail,
		 char image[ROOT_NAME_BYTES], struct error *err);

#define CARD_TAP "vmm0"

/* The interface that CNI has put in this process's network namespace. */
struct card {
	char name[16], mac[18], address[20];
	uint64_t mtu;
	struct texts routes, neighbours;
};

/* card.c: returns 1, or 0 if there is none with an IPv4 address. */
int card_find(struct card *card, struct error *err);

/* redirect.c: makes CARD_TAP, and has all frames pass between that and the card. */
int redirect_begin(struct container *container, const char *namespace, const struct card *card,
		   struct error *err);

/* redirect.c: gives the namespace its card back, if it is still there and no guest has it. */
void redirect_end(const struct container *container);

/* redirect.c: a socket that only one process in a network namespace can have, or -1. */
int redirect_claim(void);

/* evidence.c: the diff, while there is a sandbox; and after it, the log and the report. */
void evidence_take_diff(const struct container *container, struct vmm_sandbox *sandbox);
void evidence_complete(const struct container *container);

/* delete.c: removes all that the state names, and then the state. Its keeper has ended. */
int delete_remains(struct container *container, struct error *err);
