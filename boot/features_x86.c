/*
 * A feature that a future CPU or KVM adds stays hidden until it is named here. Left out on
 * purpose: VMX and SVM, the PMU and tracing, MONITOR, TSX, SGX, AMX, CET, five-level paging, the
 * invariant TSC (a restored guest may have another) and KVM's asynchronous page faults.
 *
 * The names are Linux's, where it has one.
 */
#include "features_x86.h"

#include <asm/kvm_para.h>
#include <assert.h>
#include <string.h>

#include "text.h"

#define BITS(low, high) (BIT((high) + 1) - BIT(low))

enum word {
	BASIC_ECX,
	BASIC_EDX,
	LEAF_7_EBX,
	LEAF_7_ECX,
	LEAF_7_EDX,
	LEAF_7_1_EAX,
	LEAF_7_2_EDX,
	XSAVE_STATE,
	XSAVE_EAX,
	KVM_EAX,
	EXTENDED_ECX,
	EXTENDED_EDX,
	AMD_8_EBX,
	AMD_21_EAX,
	AMD_21_ECX,
	ARCH_CAPS, /* an MSR, so it has no place in CPUID */
};

static_assert(ARCH_CAPS + 1 == FEATURES_WORD_COUNT, "struct features has each word");

#define IN(reg) offsetof(struct kvm_cpuid_entry2, reg)

static const struct place {
	uint32_t leaf, subleaf, offset;
} places[ARCH_CAPS] = {
	[BASIC_ECX] = { 0x1, 0, IN(ecx) },	     [BASIC_EDX] = { 0x1, 0, IN(edx) },
	[LEAF_7_EBX] = { 0x7, 0, IN(ebx) },	     [LEAF_7_ECX] = { 0x7, 0, IN(ecx) },
	[LEAF_7_EDX] = { 0x7, 0, IN(edx) },	     [LEAF_7_1_EAX] = { 0x7, 1, IN(eax) },
	[LEAF_7_2_EDX] = { 0x7, 2, IN(edx) },	     [XSAVE_STATE] = { 0xd, 0, IN(eax) },
	[XSAVE_EAX] = { 0xd, 1, IN(eax) },	     [KVM_EAX] = { KVM_CPUID_FEATURES, 0, IN(eax) },
	[EXTENDED_ECX] = { 0x80000001, 0, IN(ecx) }, [EXTENDED_EDX] = { 0x80000001, 0, IN(edx) },
	[AMD_8_EBX] = { 0x80000008, 0, IN(ebx) },    [AMD_21_EAX] = { 0x80000021, 0, IN(eax) },
	[AMD_21_ECX] = { 0x80000021, 0, IN(ecx) },
};

struct bits {
	enum word word;
	uint64_t mask;
};

/* A program or a kernel that has seen one of these may fault, or go wrong, without it. */
static const struct feature {
	enum word word;
	uint64_t mask;
	char name[24];
} essentials[] = {
	/* FPU to APIC, SEP to PSE36, CLFLUSH, and MMX to SSE2. */
	{ BASIC_EDX, BITS(0, 9) | BITS(11, 17) | BIT(19) | BITS(23, 26), "x86-64" },
	{ BASIC_ECX, BIT(0), "sse3" },
	{ BASIC_ECX, BIT(1), "pclmulqdq" },
	{ BASIC_ECX, BIT(9), "ssse3" },
	{ BASIC_ECX, BIT(12), "fma" },
	{ BASIC_ECX, BIT(13), "cx16" },
	{ BASIC_ECX, BIT(17), "pcid" },
	{ BASIC_ECX, BIT(19), "sse4_1" },
	{ BASIC_ECX, BIT(20), "sse4_2" },
	{ BASIC_ECX, BIT(21), "x2apic" },
	{ BASIC_ECX, BIT(22), "movbe" },
	{ BASIC_ECX, BIT(23), "popcnt" },
	{ BASIC_ECX, BIT(25), "aes" },
	{ BASIC_ECX, BIT(26), "xsave" },
	{ BASIC_ECX, BIT(28), "avx" },
	{ BASIC_ECX, BIT(29), "f16c" },
	{ BASIC_ECX, BIT(30), "rdrand" },
	{ LEAF_7_EBX, BIT(0), "fsgsbase" },
	{ LEAF_7_EBX, BIT(1), "tsc_adjust" },
	{ LEAF_7_EBX, BIT(3), "bmi1" },
	{ LEAF_7_EBX, BIT(5), "avx2" },
	{ LEAF_7_EBX, BIT(7), "smep" },
	{ LEAF_7_EBX, BIT(8), "bmi2" },
	{ LEAF_7_EBX, BIT(10), "invpcid" },
	{ LEAF_7_EBX, BIT(16), "avx512f" },
	{ LEAF_7_EBX, BIT(17), "avx512dq" },
	{ LEAF_7_EBX, BIT(18), "rdseed" },
	{ LEAF_7_EBX, BIT(19), "adx" },
	{ LEAF_7_EBX, BIT(20), "smap" },
	{ LEAF_7_EBX, BIT(21), "avx512ifma" },
	{ LEAF_7_EBX, BIT(23), "clflushopt" },
	{ LEAF_7_EBX, BIT(24), "clwb" },
	{ LEAF_7_EBX, BIT(28), "avx512cd" },
	{ LEAF_7_EBX, BIT(29), "sha_ni" },
	{ LEAF_7_EBX, BIT(30), "avx512bw" },
	{ LEAF_7_EBX, BIT(31), "avx512vl" },
	{ LEAF_7_ECX, BIT(1), "avx512vbmi" },
	{ LEAF_7_ECX, BIT(2), "umip" },
	{ LEAF_7_ECX, BIT(3), "pku" },
	{ LEAF_7_ECX, BIT(6), "avx512_vbmi2" },
	{ LEAF_7_ECX, BIT(8), "gfni" },
	{ LEAF_7_ECX, BIT(9), "vaes" },
	{ LEAF_7_ECX, BIT(10), "vpclmulqdq" },
	{ LEAF_7_ECX, BIT(11), "avx512_vnni" },
	{ LEAF_7_ECX, BIT(12), "avx512_bitalg" },
	{ LEAF_7_ECX, BIT(14), "avx512_vpopcntdq" },
	{ LEAF_7_ECX, BIT(22), "rdpid" },
	{ LEAF_7_ECX, BIT(27), "movdiri" },
	{ LEAF_7_ECX, BIT(28), "movdir64b" },
	{ LEAF_7_EDX, BIT(14), "serialize" },
	{ LEAF_7_EDX, BIT(23), "avx512_fp16" },
	{ LEAF_7_1_EAX, BIT(4), "avx_vnni" },
	{ LEAF_7_1_EAX, BIT(5), "avx512_bf16" },
	{ XSAVE_STATE, BITS(0, 1), "SSE state" },
	{ XSAVE_STATE, BIT(2), "AVX state" },
	{ XSAVE_STATE, BITS(5, 7), "AVX-512 state" },
	{ XSAVE_STATE, BIT(9), "PKRU state" },
	{ XSAVE_EAX, BIT(0), "xsaveopt" },
	{ XSAVE_EAX, BIT(1), "xsavec" },
	{ XSAVE_EAX, BIT(2), "xgetbv1" },
	{ XSAVE_EAX, BIT(3), "xsaves" },
	{ KVM_EAX, BIT(KVM_FEATURE_CLOCKSOURCE2), "kvmclock" },
	{ KVM_EAX, BIT(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT), "kvmclock_stable" },
	{ KVM_EAX, BIT(KVM_FEATURE_STEAL_TIME), "kvm_steal_time" },
	{ KVM_EAX, BIT(KVM_FEATURE_PV_EOI), "kvm_pv_eoi" },
	{ KVM_EAX, BIT(KVM_FEATURE_PV_UNHALT), "kvm_pv_unhalt" },
	{ KVM_EAX, BIT(KVM_FEATURE_PV_TLB_FLUSH), "kvm_pv_tlb_flush" },
	{ KVM_EAX, BIT(KVM_FEATURE_PV_SEND_IPI), "kvm_pv_ipi" },
	{ KVM_EAX, BIT(KVM_FEATURE_PV_SCHED_YIELD), "kvm_pv_yield" },
	{ EXTENDED_ECX, BIT(0), "lahf_lm" },
	{ EXTENDED_ECX, BIT(4), "cr8_legacy" },
	{ EXTENDED_ECX, BIT(5), "abm" },
	{ EXTENDED_ECX, BIT(6), "sse4a" },
	{ EXTENDED_ECX, BIT(7), "misalignsse" },
	{ EXTENDED_ECX, BIT(8), "3dnowprefetch" },
	{ EXTENDED_ECX, BIT(9), "osvw" },
	{ EXTENDED_EDX, BIT(11), "syscall" },
	{ EXTENDED_EDX, BIT(20), "nx" },
	{ EXTENDED_EDX, BIT(22), "mmxext" },
	{ EXTENDED_EDX, BIT(25), "fxsr_opt" },
	{ EXTENDED_EDX, BIT(26), "pdpe1gb" },
	{ EXTENDED_EDX, BIT(27), "rdtscp" },
	{ EXTENDED_EDX, BIT(29), "lm" },
	{ AMD_8_EBX, BIT(0), "clzero" },
	{ AMD_8_EBX, BIT(9), "wbnoinvd" },
	{ AMD_21_EAX, BIT(2), "lfence_rdtsc" },
	{ AMD_21_EAX, BIT(6), "null_sel_clr_base" },
};

/* If a new host lacks one of these, the guest is at worst slower. */
static const struct bits hints[] = {
	{ BASIC_EDX, BIT(27) },		  /* self-snoop */
	{ LEAF_7_EBX, BIT(6) | BIT(13) }, /* x87 pointers that are no longer saved */
	{ LEAF_7_EBX, BIT(9) },		  /* fast strings */
	{ LEAF_7_EDX, BIT(4) },		  /* likewise, if they are short */
	{ LEAF_7_1_EAX, BITS(10, 12) },	  /* likewise */
	{ KVM_EAX, BIT(KVM_FEATURE_NOP_IO_DELAY) },
	{ EXTENDED_ECX, BIT(22) }, /* the leaves of the topology, which are ours */
	{ EXTENDED_EDX, BITS(0, 9) | BITS(12, 17) | BIT(19) | BITS(23, 24) }, /* as in leaf 1 */
	{ AMD_8_EBX, BIT(2) },		 /* x87 pointers that are always saved */
	{ AMD_8_EBX, BIT(17) },		 /* STIBP is best left on */
	{ AMD_21_EAX, BIT(0) },		 /* no nested data breakpoints */
	{ ARCH_CAPS, BIT(2) | BIT(19) }, /* RSBA and RRSBA, which are weaknesses */
	{ ARCH_CAPS, BIT(3) | BIT(6) },	 /* for a guest that has guests */
	{ ARCH_CAPS, BITS(7, 8) },	 /* for one that has TSX */
};

#define MDS_NO BIT(5)
#define MMIO_STALE_DATA_NO BITS(13, 15)
#define RFDS_NO BIT(27)
#define SRSO_NO BIT(29)
#define TSA_NO BITS(1, 2)

/*
 * A host that lacks a mitigation is accepted if it has all the bits of the substitute. That is
 * either the other vendor's way to announce the same control, which only some versions of KVM add,
 * or an immunity to the attack that the control prevents.
 */
static const struct mitigation {
	struct feature feature;
	struct bits substitute;
} mitigations[] = {
	{ { LEAF_7_EDX, BIT(10), "md_clear" }, { ARCH_CAPS, MDS_NO | MMIO_STALE_DATA_NO } },
	{ { LEAF_7_EDX, BIT(26), "spec_ctrl" }, { AMD_8_EBX, BIT(12) | BIT(14) } },
	{ { LEAF_7_EDX, BIT(27), "intel_stibp" }, { AMD_8_EBX, BIT(15) } },
	{ .feature = { LEAF_7_EDX, BIT(28), "flush_l1d" } },
	{ .feature = { LEAF_7_EDX, BIT(29), "arch_capabilities" } },
	{ { LEAF_7_EDX, BIT(31), "spec_ctrl_ssbd" }, { AMD_8_EBX, BIT(24) } },
	{ .feature = { LEAF_7_2_EDX, BIT(0), "intel_psfd" } },
	{ .feature = { LEAF_7_2_EDX, BIT(1), "ipred_ctrl" } },
	{ .feature = { LEAF_7_2_EDX, BIT(2), "rrsba_ctrl" } },
	{ .feature = { LEAF_7_2_EDX, BIT(3), "ddpd_u" } },
	{ .feature = { LEAF_7_2_EDX, BIT(4), "bhi_ctrl" } },
	{ .feature = { LEAF_7_2_EDX, BIT(5), "mcdt_no" } },
	{ { AMD_8_EBX, BIT(12), "amd_ibpb" }, { LEAF_7_EDX, BIT(26) } },
	{ { AMD_8_EBX, BIT(14), "amd_ibrs" }, { LEAF_7_EDX, BIT(26) } },
	{ { AMD_8_EBX, BIT(15), "amd_stibp" }, { LEAF_7_EDX, BIT(27) } },
	{ { AMD_8_EBX, BIT(24), "amd_ssbd" }, { LEAF_7_EDX, BIT(31) } },
	{ .feature = { AMD_8_EBX, BIT(25), "virt_ssbd" } },
	{ .feature = { AMD_8_EBX, BIT(26), "amd_ssb_no" } },
	{ .feature = { AMD_8_EBX, BIT(28), "amd_psfd" } },
	{ .feature = { AMD_8_EBX, BIT(29), "btc_no" } },
	{ .feature = { AMD_8_EBX, BIT(30), "amd_ibpb_ret" } },
	{ { AMD_21_EAX, BIT(5), "verw_clear" }, { AMD_21_ECX, TSA_NO } },
	{ .feature = { AMD_21_EAX, BIT(8), "autoibrs" } },
	{ .feature = { AMD_21_EAX, BIT(27), "sbpb" } },
	{ { AMD_21_EAX, BIT(28), "ibpb_brtype" }, { AMD_21_EAX, SRSO_NO } },
	{ .feature = { AMD_21_EAX, SRSO_NO, "srso_no" } },
	{ .feature = { AMD_21_ECX, TSA_NO, "tsa_no" } },
	{ .feature = { ARCH_CAPS, BIT(0), "rdcl_no" } },
	{ .feature = { ARCH_CAPS, BIT(1), "ibrs_all" } },
	{ .feature = { ARCH_CAPS, BIT(4), "ssb_no" } },
	{ .feature = { ARCH_CAPS, MDS_NO, "mds_no" } },
	{ .feature = { ARCH_CAPS, MMIO_STALE_DATA_NO, "mmio_stale_data_no" } },
	{ { ARCH_CAPS, BIT(17), "fb_clear" }, { ARCH_CAPS, MMIO_STALE_DATA_NO } },
	{ .feature = { ARCH_CAPS, BIT(20), "bhi_no" } },
	{ .feature = { ARCH_CAPS, BIT(24), "pbrsb_no" } },
	{ .feature = { ARCH_CAPS, BIT(26), "gds_no" } },
	{ .feature = { ARCH_CAPS, RFDS_NO, "rfds_no" } },
	{ { ARCH_CAPS, BIT(28), "rfds_clear" }, { ARCH_CAPS, RFDS_NO } },
	{ .feature = { ARCH_CAPS, BIT(62), "its_no" } },
};

static uint64_t find_known_bits(enum word word)
{
	uint64_t mask = 0;

	FOR_EACH (feature, essentials)
		mask |= feature->word == word ? feature->mask : 0;
	FOR_EACH (hint, hints)
		mask |= hint->word == word ? hint->mask : 0;
	FOR_EACH (mitigation, mitigations)
		mask |= mitigation->feature.word == word ? mitigation->feature.mask : 0;
	return mask;
}

static bool is_in(const struct place *place, const struct kvm_cpuid_entry2 *leaf)
{
	return place->leaf == leaf->function && place->subleaf == leaf->index;
}

struct kvm_cpuid_entry2 features_allowed(const struct kvm_cpuid_entry2 *leaf)
{
	struct kvm_cpuid_entry2 allowed = { 0 };

	for (enum word word = 0; word < ARRAY_LEN(places); word++)
		if (is_in(&places[word], leaf))
			memcpy((char *)&allowed + places[word].offset,
			       &(uint32_t){ (uint32_t)find_known_bits(word) }, sizeof(uint32_t));
	return allowed;
}

void features_add_leaf(struct features *features, const struct kvm_cpuid_entry2 *leaf)
{
	for (enum word word = 0; word < ARRAY_LEN(places); word++) {
		uint32_t value;

		memcpy(&value, (const char *)leaf + places[word].offset, sizeof(value));
		if (is_in(&places[word], leaf))
			features->words[word] |= value;
	}
}

void features_set_arch_capabilities(struct features *features, uint64_t value)
{
	features->words[ARCH_CAPS] = value;
}

static void name_if_lost(const struct feature *feature, const struct features *used,
			 const struct features *offered, char *names, size_t capacity)
{
	if (feature->mask & used->words[feature->word] & ~offered->words[feature->word])
		text_append(names, capacity, " %s", feature->name);
}

int features_check(const struct features *used, const struct features *offered, struct error *err)
{
	char names[sizeof(err->text)] = "";

	FOR_EACH (feature, essentials)
		name_if_lost(feature, used, offered, names, sizeof(names));
	return names[0] ? fail(err, "this host's CPU lacks features that the guest began with:%s",
			       names)
			: 0;
}

int features_check_mitigations(const struct features *used, const struct features *offered,
			       struct error *err)
{
	/* The guest reads this MSR as KVM has it, with any bits that are newer than our table. */
	const struct feature newer = { ARCH_CAPS, ~find_known_bits(ARCH_CAPS),
				       "newer_arch_capabilities" };
	char names[sizeof(err->text)] = "";

	FOR_EACH (mitigation, mitigations) {
		const struct bits *substitute = &mitigation->substitute;

		if (!substitute->mask || substitute->mask & ~offered->words[substitute->word])
			name_if_lost(&mitigation->feature, used, offered, names, sizeof(names));
	}
	name_if_lost(&newer, used, offered, names, sizeof(names));
	return names[0] ? fail(err,
			       "this host's CPU lacks defences against speculation that the "
			       "guest's kernel relies on:%s",
			       names)
			: 0;
}
