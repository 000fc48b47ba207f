/* Only the leaves of the allowlist reach a guest. features_x86.c adds their feature bits. */
#include "cpuid_x86.h"

#include <asm/kvm_para.h>
#include <cpuid.h>
#include <string.h>

#define ALL UINT32_MAX
#define ANY UINT32_MAX
#define B(n) (1U << (n))
#define BITS(low, high) (ALL >> (31 - (high)) & ALL << (low))

enum {
	EAX,
	EBX,
	ECX,
	EDX
};

enum {
	LEAF_BASIC = 0x0,
	LEAF_FEATURES = 0x1,
	LEAF_INTEL_CACHES = 0x4,
	LEAF_TOPOLOGY = 0xb,
	LEAF_XSAVE = 0xd,
};

#define LEAF_EXTENDED 0x80000000
#define LEAF_AMD_FEATURES 0x80000001
#define LEAF_BRAND 0x80000002 /* and the next two */
#define LEAF_AMD_SIZES 0x80000008
#define LEAF_AMD_CACHES 0x8000001d
#define LEAF_AMD_TOPOLOGY 0x8000001e
#define LEAF_AMD_FEATURES_2 0x80000021

#define HAS_MANY_CPUS B(28)
#define HAS_TSC_DEADLINE B(24)
#define IS_HYPERVISED B(31)
#define FIRST_EXTENDED_COMPONENT 2 /* of XSAVE, after x87 and SSE */

static const struct allowed_leaf {
	uint32_t leaf, subleaf;
	uint32_t eax, ebx, ecx, edx;
} allowlist[] = {
	{ LEAF_BASIC, ANY, ALL, ALL, ALL, ALL },
	{ LEAF_FEATURES, ANY, .eax = ALL, .ebx = BITS(8, 15) /* the cache line's size */ },
	{ 0x2, ANY, ALL, ALL, ALL, ALL }, /* cache descriptors */
	{ LEAF_INTEL_CACHES, ANY, BITS(0, 9), ALL, ALL, ALL },
	{ 0x6, ANY, .eax = B(2) /* the APIC's timer always runs */ },
	{ 0x7, 0, .eax = ALL },
	{ 0x7, 1, 0, 0, 0, 0 },
	{ 0x7, 2, 0, 0, 0, 0 },
	{ LEAF_XSAVE, 0, 0, ALL, ALL, 0 },
	{ LEAF_XSAVE, 1, 0, ALL, 0, 0 },
	{ LEAF_XSAVE, 2, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 5, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 6, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 7, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 9, ALL, ALL, ALL, 0 },

	{ KVM_CPUID_SIGNATURE, ANY, ALL, ALL, ALL, ALL },
	{ KVM_CPUID_FEATURES, ANY, 0, 0, 0, 0 },

	{ LEAF_EXTENDED, ANY, ALL, ALL, ALL, ALL },
	{ LEAF_AMD_FEATURES, ANY, .eax = ALL },
	{ LEAF_BRAND, ANY, 0, 0, 0, 0 },
	{ LEAF_BRAND + 1, ANY, 0, 0, 0, 0 },
	{ LEAF_BRAND + 2, ANY, 0, 0, 0, 0 },
	{ 0x80000005, ANY, ALL, ALL, ALL, ALL }, /* caches and TLBs */
	{ 0x80000006, ANY, ALL, ALL, ALL, ALL },
	{ LEAF_AMD_SIZES, ANY, .eax = BITS(0, 15) /* address widths */ },
	{ LEAF_AMD_CACHES, ANY, BITS(0, 9), ALL, ALL, ALL },
	{ LEAF_AMD_TOPOLOGY, ANY, 0, 0, 0, 0 },
	{ LEAF_AMD_FEATURES_2, ANY, 0, 0, 0, 0 },
};

/* How many bits of an APIC id tell the cores apart. */
static uint32_t core_bits(unsigned cpus)
{
	return cpus > 1 ? 32 - (uint32_t)__builtin_clz(cpus - 1) : 0;
}

/* Each core has caches of its own, and all share the third level. */
static void describe_cache(struct kvm_cpuid_entry2 *entry, unsigned cpus)
{
	bool intel = entry->function == LEAF_INTEL_CACHES;
	uint32_t others = intel ? B(core_bits(cpus)) - 1 : cpus - 1;
	uint32_t level = entry->eax >> 5 & 7;

	if (level >= 3)
		entry->eax |= others << 14;
	if (level && intel)
		entry->eax |= others << 26;
}

static void describe_machine(struct kvm_cpuid_entry2 *entry, unsigned cpu, unsigned cpus)
{
	switch (entry->function) {
	case LEAF_BASIC:
		entry->eax = MIN(entry->eax, LEAF_XSAVE);
		break;
	case LEAF_FEATURES:
		entry->ebx |= cpu << 24 | B(core_bits(cpus)) << 16;
		/* KVM's own APIC always has the deadline timer, but only newer kernels list it. */
		entry->ecx |= HAS_TSC_DEADLINE | IS_HYPERVISED;
		entry->edx |= cpus > 1 ? HAS_MANY_CPUS : 0;
		break;
	case LEAF_INTEL_CACHES:
	case LEAF_AMD_CACHES:
		describe_cache(entry, cpus);
		break;
	case LEAF_EXTENDED:
		entry->eax = MIN(entry->eax, LEAF_AMD_FEATURES_2);
		break;
	case LEAF_BRAND ... LEAF_BRAND + 2:
		__cpuid(entry->function, entry->eax, entry->ebx, entry->ecx, entry->edx);
		break;
	case LEAF_AMD_SIZES:
		entry->ecx = core_bits(cpus) << 12 | (cpus - 1);
		break;
	case LEAF_AMD_TOPOLOGY:
		entry->eax = entry->ebx = cpu;
		break;
	default:
		break;
	}
}

static void add_topology(struct cpuid_table *guest, unsigned cpu, unsigned cpus)
{
	/* Threads, cores, and the end of the list. */
	const struct {
		uint32_t id_bits, count, type;
	} levels[] = { { 0, 1, 1 }, { core_bits(cpus), cpus, 2 }, { 0, 0, 0 } };

	for (uint32_t i = 0; i < ARRAY_LEN(levels) && guest->count < CPUID_MAX_LEAVES; i++)
		guest->leaves[guest->count++] = (struct kvm_cpuid_entry2){
			.function = LEAF_TOPOLOGY,
			.index = i,
			.flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
			.eax = levels[i].id_bits,
			.ebx = levels[i].count,
			.ecx = levels[i].type << 8 | i,
			.edx = cpu,
		};
}

static const struct allowed_leaf *find_allowed(const struct kvm_cpuid_entry2 *entry)
{
	FOR_EACH (allowed, allowlist)
		if (allowed->leaf == entry->function &&
		    (allowed->subleaf == ANY || allowed->subleaf == entry->index))
			return allowed;
	return NULL;
}

void cpuid_filter(const struct cpuid_table *supported, unsigned cpu, unsigned cpus,
		  struct cpuid_table *guest)
{
	guest->count = guest->padding = 0;
	for (uint32_t i = 0; i < supported->count; i++) {
		struct kvm_cpuid_entry2 entry = supported->leaves[i];
		const struct allowed_leaf *allowed = find_allowed(&entry);

		if (!allowed)
			continue;
		struct kvm_cpuid_entry2 features = features_allowed(&entry);
		entry.eax &= allowed->eax | features.eax;
		entry.ebx &= allowed->ebx | features.ebx;
		entry.ecx &= allowed->ecx | features.ecx;
		entry.edx &= allowed->edx | features.edx;
		describe_machine(&entry, cpu, cpus);
		guest->leaves[guest->count++] = entry;
	}
	add_topology(guest, cpu, cpus);
}

/* REG counts from EAX. A leaf that is missing is zero. */
static uint32_t read_register(const struct cpuid_table *table, uint32_t leaf, uint32_t subleaf,
			      unsigned reg)
{
	for (const struct kvm_cpuid_entry2 *entry = table->leaves;
	     entry < table->leaves + table->count; entry++)
		if (entry->function == leaf && entry->index == subleaf)
			return (uint32_t[]){ entry->eax, entry->ebx, entry->ecx, entry->edx }[reg];
	return 0;
}

uint64_t cpuid_xsave_components(const struct cpuid_table *table)
{
	return read_register(table, LEAF_XSAVE, 0, EAX);
}

static void read_vendor(const struct cpuid_table *table, uint32_t name[3])
{
	name[0] = read_register(table, LEAF_BASIC, 0, EBX);
	name[1] = read_register(table, LEAF_BASIC, 0, EDX);
	name[2] = read_register(table, LEAF_BASIC, 0, ECX);
}

struct features cpuid_features(const struct cpuid_table *table)
{
	struct features features = { 0 };

	for (uint32_t i = 0; i < table->count; i++)
		features_add_leaf(&features, &table->leaves[i]);
	return features;
}

/*
 * The offset of each XSAVE component must not change: both the guest's kernel and the saved XSAVE
 * area rely on it.
 */
static int check_xsave_layout(const struct cpuid_table *used, const struct cpuid_table *offered,
			      struct error *err)
{
	uint64_t components = cpuid_xsave_components(used);

	for (uint32_t i = FIRST_EXTENDED_COMPONENT; components >> i; i++)
		if (components & BIT(i) && read_register(used, LEAF_XSAVE, i, EBX) !=
						   read_register(offered, LEAF_XSAVE, i, EBX))
			return fail(err,
				    "this host's CPU has XSAVE's component %u at another offset "
				    "than the guest began with",
				    i);
	return 0;
}

int cpuid_check(const struct cpuid_table *used, const struct cpuid_table *offered,
		struct error *err)
{
	struct features needed = cpuid_features(used), present = cpuid_features(offered);
	uint32_t theirs[3], ours[3];

	read_vendor(used, theirs);
	read_vendor(offered, ours);
	if (memcmp(theirs, ours, sizeof(ours)) != 0)
		return fail(err,
			    "the guest began on a CPU from %.12s, and this host's is from %.12s",
			    (char *)theirs, (char *)ours);
	return features_check(&needed, &present, err) < 0 ? -1
							  : check_xsave_layout(used, offered, err);
}
