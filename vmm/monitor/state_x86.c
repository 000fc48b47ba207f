/*
 * Saves and loads the state that KVM holds. Its structures are saved as they are, since they are
 * its ABI.
 *
 * The order matters. To read the MP state may change the rest. The special registers choose the
 * APIC's mode, the deadline MSR needs the APIC and the TSC, and most writes clear pending events.
 */
#include <asm/kvm_para.h>

#include "machine.h"

#define MSR_TSC 0x10
#define MSR_ARCH_CAPABILITIES 0x10a
#define FAR_TICKS (UINT64_C(1) << 40)
#define TSC_TOLERANCE 100 /* two measurements of one clock differ by less than one part in this */

struct part {
	const char *name;
	unsigned long get, set;
	uint32_t chip;
};

/* KVM_GET_XSAVE is enough, as only AMX needs more and the guest has none. */
static const struct part cpu_parts[] = {

	{ "regs", KVM_GET_REGS, KVM_SET_REGS, 0 },
	{ "sregs", KVM_GET_SREGS, KVM_SET_SREGS, 0 },
	{ "xsave", KVM_GET_XSAVE, KVM_SET_XSAVE, 0 },
	{ "xcrs", KVM_GET_XCRS, KVM_SET_XCRS, 0 },
	{ "debugregs", KVM_GET_DEBUGREGS, KVM_SET_DEBUGREGS, 0 },
	{ "lapic", KVM_GET_LAPIC, KVM_SET_LAPIC, 0 },
};

static const struct part mp_state = { "mp_state", KVM_GET_MP_STATE, KVM_SET_MP_STATE, 0 };
static const struct part events = { "events", KVM_GET_VCPU_EVENTS, KVM_SET_VCPU_EVENTS, 0 };

static const struct part chips[] = {
	{ "pic0", KVM_GET_IRQCHIP, KVM_SET_IRQCHIP, KVM_IRQCHIP_PIC_MASTER },
	{ "pic1", KVM_GET_IRQCHIP, KVM_SET_IRQCHIP, KVM_IRQCHIP_PIC_SLAVE },
	{ "ioapic", KVM_GET_IRQCHIP, KVM_SET_IRQCHIP, KVM_IRQCHIP_IOAPIC },
};

static const struct msr_range {
	uint32_t first, count;
} msr_ranges[] = {
	{ MSR_TSC, 1 }, /* the TSC */
	{ 0x3b, 1 },	/* and its adjustment */
	{ 0x48, 1 },	/* speculation */
	{ 0x140, 1 },	/* CPUID faulting */
	{ 0x174, 3 },	/* SYSENTER */
	{ 0x17a, 1 },	/* machine checks */
	{ 0x1a0, 1 },	/* miscellany */
	{ 0x200, 16 },	/* the MTRRs */
	{ 0x250, 1 },
	{ 0x258, 2 },
	{ 0x268, 8 },
	{ 0x2ff, 1 },
	{ 0x277, 1 },	   /* the PAT */
	{ 0xda0, 1 },	   /* XSAVES */
	{ 0xc0000081, 4 }, /* SYSCALL */
	{ 0xc0000102, 2 }, /* the kernel's GS, and RDTSCP */
	{ 0xc0010015, 1 }, /* AMD's configuration */
	{ 0xc001011f, 1 }, /* and its speculation */
	{ MSR_KVM_SYSTEM_TIME_NEW, 1 },
	{ MSR_KVM_ASYNC_PF_INT, 1 },
	{ MSR_KVM_ASYNC_PF_EN, 4 }, /* with steal time, EOI and polling */
	{ 0x6e0, 1 },		    /* the TSC's deadline */
};

/* A struct kvm_msrs with space for its entries. */
struct msr_list {
	uint32_t count, padding;
	struct kvm_msr_entry entries[64];
};

static void call(struct state *state, int fd, unsigned long request, void *argument,
		 const char *name)
{
	if (!state->has_failed && ioctl(fd, request, argument) < 0)
		state_fail(state, "KVM cannot %s %s%s: %s", state->is_loading ? "load" : "save",
			   state->part, name, strerrordesc_np(errno));
}

static void transfer_part(struct state *state, int fd, const struct part *part)
{
	union {
		struct kvm_irqchip chip;
		uint8_t bytes[sizeof(struct kvm_xsave)];
	} data = { .bytes = { 0 } };

	data.chip.chip_id = part->chip;
	if (!state->is_loading)
		call(state, fd, part->get, &data, part->name);
	state_transfer(state, part->name, &data, _IOC_SIZE(part->get));
	if (state->is_loading)
		call(state, fd, part->set, &data, part->name);
}

/*
 * KVM stops at the first MSR that it lacks. Such an MSR is saved as zero, and a zero for it is
 * skipped when loading.
 */
static void exchange_msrs(struct state *state, int fd, const struct msr_list *all, uint64_t *values)
{
	for (uint32_t first = 0; first < all->count && !state->has_failed; first++) {
		struct msr_list rest = { .count = all->count - first };

		for (uint32_t i = 0; i < rest.count; i++)
			rest.entries[i] = (struct kvm_msr_entry){ all->entries[first + i].index,
								  .data = values[first + i] };
		int done = ioctl(fd, state->is_loading ? KVM_SET_MSRS : KVM_GET_MSRS, &rest);
		for (int i = 0; i < done; i++)
			values[first++] = rest.entries[i].data;
		if (first < all->count && (done < 0 || values[first]))
			state_fail(state, "KVM refused %sMSR %#x", state->part,
				   all->entries[first].index);
	}
}

static void exchange_msr(struct state *state, int fd, uint32_t index, uint64_t *value)
{
	exchange_msrs(state, fd, &(struct msr_list){ 1, .entries[0].index = index }, value);
}

/*
 * ARCH_CAPABILITIES keeps the value that the guest has already read. OFFERED is what this host has
 * in CPUID.
 */
static void transfer_arch_capabilities(const struct machine *machine, struct state *state, int fd,
				       struct features offered)
{
	struct features used = cpuid_features(machine->cpuid);
	uint64_t ours = 0;

	exchange_msr(&(struct state){ .err = state->err, .has_failed = state->has_failed }, fd,
		     MSR_ARCH_CAPABILITIES, &ours);
	uint64_t saved = ours;
	state_transfer(state, "immunities", &saved, sizeof(saved));
	if (!state_has_loaded(state))
		return;
	features_set_arch_capabilities(&used, saved);
	features_set_arch_capabilities(&offered, ours);
	if (!machine->config->boot.has_our_kernel)
		state->has_failed = features_check_mitigations(&used, &offered, state->err) < 0;
	if (saved != ours)
		exchange_msr(state, fd, MSR_ARCH_CAPABILITIES, &saved);
}

static void transfer_msrs(struct state *state, int fd, bool is_first)
{
	struct msr_list all = { 0 };
	uint64_t values[ARRAY_LEN(all.entries)] = { 0 }, *next = values;
	char name[24];

	FOR_EACH (range, msr_ranges)
		for (uint32_t i = 0; i < range->count; i++)
			all.entries[all.count++].index = range->first + i;
	if (!state->is_loading)
		exchange_msrs(state, fd, &all, values);
	FOR_EACH (range, msr_ranges) {
		snprintf(name, sizeof(name), "msr%#x", range->first);
		state_transfer(state, name, next, range->count * sizeof(*next));
		next += range->count;
	}
	/*
	 * Before Linux 6.7, KVM takes a TSC within a second of its own as a request to synchronize,
	 * and ignores the value. So a distant value is written first.
	 */
	if (state->is_loading && is_first)
		exchange_msr(state, fd, MSR_TSC, &(uint64_t){ values[0] + FAR_TICKS });
	if (state->is_loading)
		exchange_msrs(state, fd, &all, values);
}

/*
 * The loaded leaves pass through the allowlist again, so no file can give a guest more features
 * than a boot does.
 */
static void transfer_cpuid(struct machine *machine, struct state *state)
{
	unsigned cpus = machine->config->boot.cpus;
	struct cpuid_table saved = *machine->cpuid, guest;

	state_transfer(state, "cpuid_count", &saved.count, sizeof(saved.count));
	saved.count = MIN(saved.count, CPUID_MAX_LEAVES);
	state_transfer(state, "cpuid", saved.leaves, saved.count * sizeof(*saved.leaves));
	if (!state_has_loaded(state))
		return;
	cpuid_filter(&saved, 0, cpus, &guest);
	state->has_failed = cpuid_check(&guest, machine->cpuid, state->err) < 0;
	*machine->cpuid = guest;
	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		cpuid_filter(&saved, cpu, cpus, &guest);
		call(state, machine->vcpus[cpu].fd, KVM_SET_CPUID2, &guest, "cpuid");
	}
}

/* The rate that is saved is always the one that the guest measured when it booted. */
static void transfer_frequency(struct machine *machine, struct state *state, int fd)
{
	int ours = ioctl(fd, KVM_GET_TSC_KHZ, 0);
	uint32_t khz = machine->tsc_khz ?: (uint32_t)ours;

	state_transfer(state, "tsc_khz", &khz, sizeof(khz));
	machine->tsc_khz = khz;
	if (state_has_loaded(state) && labs((long)khz - ours) > ours / TSC_TOLERANCE &&
	    (ioctl(machine->vm, KVM_CHECK_EXTENSION, KVM_CAP_TSC_CONTROL) <= 0 ||
	     ioctl(fd, KVM_SET_TSC_KHZ, (unsigned long)khz) < 0))
		state_fail(
			state,
			"the guest's TSC runs at %u kHz and this host's at %d, and its CPU cannot "
			"scale that",
			khz, ours);
}

/* The clock resumes from its saved value, so the guest's monotonic time has no gap. */
static void transfer_clock(struct state *state, int vm)
{
	struct kvm_clock_data clock = { 0 };

	if (!state->is_loading)
		call(state, vm, KVM_GET_CLOCK, &clock, "clock");
	state_transfer(state, "clock_ns", &clock.clock, sizeof(clock.clock));
	if (state->is_loading)
		call(state, vm, KVM_SET_CLOCK, &clock, "clock");
}

void x86_transfer(struct machine *machine, struct state *state)
{
	const struct features offered = cpuid_features(machine->cpuid);

	transfer_cpuid(machine, state);
	for (unsigned cpu = 0; cpu < machine->config->boot.cpus; cpu++) {
		int fd = machine->vcpus[cpu].fd;

		state_enter(state, "cpu%u.", cpu);
		transfer_frequency(machine, state, fd);
		transfer_arch_capabilities(machine, state, fd, offered);
		transfer_part(state, fd, &mp_state);
		/*
		 * Reading the events makes KVM put a pending exception's address into CR2, so they
		 * are read once before the registers.
		 */
		if (!state->is_loading)
			call(state, fd, events.get, &(struct kvm_vcpu_events){ 0 }, events.name);
		FOR_EACH (part, cpu_parts)
			transfer_part(state, fd, part);
		transfer_msrs(state, fd, cpu == 0);
		transfer_part(state, fd, &events);
	}
	state_enter(state, "vm.");
	FOR_EACH (chip, chips)
		transfer_part(state, machine->vm, chip);
	transfer_clock(state, machine->vm);
}
