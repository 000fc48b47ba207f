/* The CPUID leaves that a guest sees. */
#pragma once

#include "features_x86.h"

#define CPUID_MAX_LEAVES 256

/* A struct kvm_cpuid2 with space for its entries. */
struct cpuid_table {
	uint32_t count, padding;
	struct kvm_cpuid_entry2 leaves[CPUID_MAX_LEAVES];
};

/*
 * Filters the leaves that KVM supports through the allowlist. The result is for CPU number CPU of a
 * single socket that has CPUS cores and no SMT.
 */
void cpuid_filter(const struct cpuid_table *supported, unsigned cpu, unsigned cpus,
		  struct cpuid_table *guest);

/* Returns the bits that XCR0 may have, or 0 without XSAVE. */
uint64_t cpuid_xsave_components(const struct cpuid_table *table);

struct features cpuid_features(const struct cpuid_table *table);

/* Fails unless a guest that has seen USED can go on where it would see OFFERED. */
int cpuid_check(const struct cpuid_table *used, const struct cpuid_table *offered,
		struct error *err);
