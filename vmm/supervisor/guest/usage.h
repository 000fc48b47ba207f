/* Logs samples of what a guest uses. They grow rarer, so that a day has about 2,000. */
#pragma once

#include "guest.h"

struct usage {
	uint64_t count, sampled_ns, cpu_ms, traffic_bytes;
	bool is_idle;
};

/* Sets no timer for an idle guest without clients. That is sampled when something else wakes us. */
void usage_watch(const struct usage *usage, const struct guest *guest, bool has_clients,
		 struct pollset *set);

/* GUEST may be NULL. The last sample is always due, as long as the guest still runs. */
bool usage_is_due(const struct usage *usage, const struct guest *guest, bool is_last);

/* DIRECTORY is the sandbox's. */
void usage_sample(struct usage *usage, struct guest *guest, int directory, bool is_last);

/* If GUEST is NULL, only the disk is measured. */
void usage_measure(const struct record *record, int directory, struct guest *guest,
		   struct vmm_stats *stats);
