/* The CPU features that a guest may have, and those that a saved guest needs on its next host. */
#pragma once

#include <asm/kvm.h>

#include "error.h"

#define FEATURES_WORD_COUNT 16

struct features {
	uint64_t words[FEATURES_WORD_COUNT];
};

/* Both accept any leaf. The first returns a mask of the leaf's bits that a guest may see. */
struct kvm_cpuid_entry2 features_allowed(const struct kvm_cpuid_entry2 *leaf);
void features_add_leaf(struct features *features, const struct kvm_cpuid_entry2 *leaf);

/* VALUE is that of the MSR IA32_ARCH_CAPABILITIES. */
void features_set_arch_capabilities(struct features *features, uint64_t value);

/* Fails, with their names, if OFFERED lacks instructions or state that the guest may have USED. */
int features_check(const struct features *used, const struct features *offered, struct error *err);

/* The same check, for the controls and immunities by which a kernel chooses its mitigations. */
int features_check_mitigations(const struct features *used, const struct features *offered,
			       struct error *err);
