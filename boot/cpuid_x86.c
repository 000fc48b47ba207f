/*
 * A feature that a future CPU or KVM adds stays hidden until it is named here. Left out on
 * purpose: VMX and SVM, the PMU and tracing, MONITOR, TSX, SGX, AMX, CET, five-level paging, the
 * invariant TSC (a restored guest may have another) and KVM's asynchronous page faults.
 */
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

/* FPU to APIC, SEP to PSE36, CLFLUSH, MMX to self-snoop. */
#define LEGACY_FEATURES (BITS(0, 9) | BITS(11, 17) | B(19) | BITS(23, 27))
#define HAS_MANY_CPUS B(28)
#define HAS_TSC_DEADLINE B(24)
#define IS_HYPERVISED B(31)
#define HAS_AMD_TOPOLOGY B(22)
/* x87, SSE, AVX, the three parts of AVX-512, and protection keys. */
#define XSAVE_COMPONENTS (BITS(0, 2) | BITS(5, 7) | B(9))

static const struct allowed_leaf {
	uint32_t leaf, subleaf;
	uint32_t eax, ebx, ecx, edx;
} allowlist[] = {
	{ LEAF_BASIC, ANY, ALL, ALL, ALL, ALL },
	{ LEAF_FEATURES, ANY, .eax = ALL, .ebx = BITS(8, 15) /* the cache line's size */,
	  .ecx = bit_SSE3 | bit_PCLMUL | bit_SSSE3 | bit_FMA | bit_CMPXCHG16B | B(17) /* PCID */ |
		 bit_SSE4_1 | bit_SSE4_2 | B(21) /* x2APIC */ | bit_MOVBE | bit_POPCNT | bit_AES |
		 bit_XSAVE | bit_AVX | bit_F16C | bit_RDRND,
	  .edx = LEGACY_FEATURES },
	{ 0x2, ANY, ALL, ALL, ALL, ALL }, /* cache descriptors */
	{ LEAF_INTEL_CACHES, ANY, BITS(0, 9), ALL, ALL, ALL },
	{ 0x6, ANY, .eax = B(2) /* the APIC's timer always runs */ },
	{ 0x7, 0, .eax = ALL,
	  .ebx = bit_FSGSBASE | B(1) /* TSC_ADJUST */ | bit_BMI | bit_AVX2 | B(7) /* SMEP */ |
		 bit_BMI2 | B(9) /* ERMS */ | B(10) /* INVPCID */ | B(6) | B(13) /* x87 quirks */ |
		 bit_AVX512F | bit_AVX512DQ | bit_RDSEED | bit_ADX | B(20) /* SMAP */ |
		 bit_AVX512IFMA | bit_CLFLUSHOPT | bit_CLWB | bit_AVX512CD | bit_SHA |
		 bit_AVX512BW | B(31) /* AVX512VL */,
	  .ecx = bit_AVX512VBMI | B(2) /* UMIP */ | B(3) /* PKU */ | bit_AVX512VBMI2 | bit_GFNI |
		 bit_VAES | bit_VPCLMULQDQ | bit_AVX512VNNI | bit_AVX512BITALG |
		 bit_AVX512VPOPCNTDQ | bit_RDPID | bit_MOVDIRI | bit_MOVDIR64B,
	  .edx = B(4) /* FSRM */ | bit_SERIALIZE | bit_AVX512FP16 | B(10) | BITS(26, 29) |
		 B(31) /* controls of speculation */ },
	{ 0x7, 1, .eax = bit_AVXVNNI | bit_AVX512BF16 | BITS(10, 12) /* fast short strings */ },
	{ 0x7, 2, .edx = BITS(0, 5) /* controls of speculation */ },
	{ LEAF_XSAVE, 0, XSAVE_COMPONENTS, ALL, ALL, 0 },
	{ LEAF_XSAVE, 1, BITS(0, 3) /* XSAVEOPT to XSAVES */, ALL, 0, 0 },
	{ LEAF_XSAVE, 2, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 5, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 6, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 7, ALL, ALL, ALL, 0 },
	{ LEAF_XSAVE, 9, ALL, ALL, ALL, 0 },

	{ KVM_CPUID_SIGNATURE, ANY, ALL, ALL, ALL, ALL },
	{ KVM_CPUID_FEATURES, ANY,
	  .eax = B(KVM_FEATURE_NOP_IO_DELAY) | B(KVM_FEATURE_CLOCKSOURCE2) |
		 B(KVM_FEATURE_STEAL_TIME) | B(KVM_FEATURE_PV_EOI) | B(KVM_FEATURE_PV_UNHALT) |
		 B(KVM_FEATURE_PV_TLB_FLUSH) | B(KVM_FEATURE_PV_SEND_IPI) |
		 B(KVM_FEATURE_PV_SCHED_YIELD) | B(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT) },

	{ LEAF_EXTENDED, ANY, ALL, ALL, ALL, ALL },
	{ LEAF_AMD_FEATURES, ANY, .eax = ALL,
	  .ecx = bit_LAHF_LM | BITS(4, 9) /* CR8, LZCNT, SSE4A, misaligned SSE, PREFETCHW, OSVW */ |
		 HAS_AMD_TOPOLOGY,
	  .edx = LEGACY_FEATURES /* here with SYSCALL, GiB pages and RDTSCP */ | B(20) /* NX */ |
		 bit_MMXEXT | bit_LM },
	{ LEAF_BRAND, ANY, 0, 0, 0, 0 },
	{ LEAF_BRAND + 1, ANY, 0, 0, 0, 0 },
	{ LEAF_BRAND + 2, ANY, 0, 0, 0, 0 },
	{ 0x80000005, ANY, ALL, ALL, ALL, ALL }, /* caches and TLBs */
	{ 0x80000006, ANY, ALL, ALL, ALL, ALL },
	{ LEAF_AMD_SIZES, ANY, .eax = BITS(0, 15) /* address widths */,
	  .ebx = bit_CLZERO | B(2) /* x87 quirk */ | bit_WBNOINVD | B(12) | B(14) | B(15) | B(17) |
		 BITS(24, 26) | BITS(28, 30) /* speculation */ },
	{ LEAF_AMD_CACHES, ANY, BITS(0, 9), ALL, ALL, ALL },
	{ LEAF_AMD_TOPOLOGY, ANY, 0, 0, 0, 0 },
	{ LEAF_AMD_FEATURES_2, ANY,
	  .eax = B(0) | B(6) /* errata */ | B(2) | B(5) | B(8) | BITS(27, 29) /* speculation */,
	  .ecx = BITS(1, 2) /* speculation */ },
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
		entry.eax &= allowed->eax;
		entry.ebx &= allowed->ebx;
		entry.ecx &= allowed->ecx;
		entry.edx &= allowed->edx;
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

int cpuid_check(const struct cpuid_table *used, const struct cpuid_table *offered,
		struct error *err)
{
	static const struct {
		uint32_t leaf, subleaf, reg;
	} words[] = {
		{ LEAF_FEATURES, 0, ECX },
		{ LEAF_FEATURES, 0, EDX },
		{ 0x7, 0, EBX },
		{ 0x7, 0, ECX },
		{ 0x7, 0, EDX },
		{ 0x7, 1, EAX },
		{ 0x7, 2, EDX },
		{ LEAF_XSAVE, 0, EAX },
		{ LEAF_XSAVE, 1, EAX },
		{ KVM_CPUID_FEATURES, 0, EAX },
		{ LEAF_AMD_FEATURES, 0, ECX },
		{ LEAF_AMD_FEATURES, 0, EDX },
		{ LEAF_AMD_SIZES, 0, EBX },
		{ LEAF_AMD_FEATURES_2, 0, EAX },
	};
	uint32_t theirs[3], ours[3];

	read_vendor(used, theirs);
	read_vendor(offered, ours);
	if (memcmp(theirs, ours, sizeof(ours)) != 0)
		return fail(err,
			    "the guest began on a CPU from %.12s, and this host's is from %.12s",
			    (char *)theirs, (char *)ours);
	FOR_EACH (word, words) {
		uint32_t missing = read_register(used, word->leaf, word->subleaf, word->reg) &
				   ~read_register(offered, word->leaf, word->subleaf, word->reg);

		if (missing)
			return fail(
				err,
				"this host's CPU lacks features that the guest began with: bits "
				"%#x of E%cX in CPUID leaf %#x.%u",
				missing, 'A' + word->reg, word->leaf, word->subleaf);
	}
	return 0;
}
