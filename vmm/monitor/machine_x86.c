/* Sets up the interrupt controllers, and the CPUs as Linux's 64-bit boot protocol requires. */
#include <asm/processor-flags.h>

#include "machine.h"
#include "pages.h"

#define EFER_LONG_MODE (BIT(8) | BIT(10)) /* enabled, and active */

#define MSR_MISC_ENABLE 0x1a0
#define MISC_FAST_STRINGS BIT(0)
#define MISC_NO_BTS_OR_PEBS (BIT(11) | BIT(12))
#define MSR_MTRR_DEFAULT_TYPE 0x2ff
#define MTRR_ALL_WRITE_BACK (BIT(11) | 6)

int x86_prepare_vm(const struct machine *machine, struct error *err)
{
	struct kvm_enable_cap no_pmu = { .cap = KVM_CAP_PMU_CAPABILITY,
					 .args = { KVM_PMU_CAP_DISABLE } };

	/*
	 * Hiding the PMU in CPUID would leave its MSRs usable. KVM lacks this capability on a host
	 * where it has no PMU.
	 */
	if (ioctl(machine->vm, KVM_CHECK_EXTENSION, KVM_CAP_PMU_CAPABILITY) > 0 &&
	    kvm_call(machine->vm, KVM_ENABLE_CAP, &no_pmu, err) < 0)
		return -1;
	if (kvm_call(machine->vm, KVM_SET_TSS_ADDR, (unsigned long)LAYOUT_KVM_TSS, err) < 0 ||
	    kvm_call(machine->vm, KVM_CREATE_IRQCHIP, 0, err) < 0)
		return -1;

	/* KVM also wires our interrupts to two PICs that the guest is not told of. Mask them. */
	for (uint32_t chip = KVM_IRQCHIP_PIC_MASTER; chip <= KVM_IRQCHIP_PIC_SLAVE; chip++) {
		struct kvm_irqchip masked = { .chip_id = chip, .chip.pic.imr = UINT8_MAX };

		if (kvm_call(machine->vm, KVM_SET_IRQCHIP, &masked, err) < 0)
			return -1;
	}
	return 0;
}

/*
 * Sets the MSRs that firmware would have set. Without them, Linux copies memory slowly and does not
 * use the PAT.
 */
static int set_msrs(const struct vcpu *vcpu, struct error *err)
{
	struct {
		uint32_t count, padding;
		struct kvm_msr_entry entries[2];
	} msrs = { .count = ARRAY_LEN(msrs.entries),
		   .entries = {
			   { .index = MSR_MISC_ENABLE,
			     .data = MISC_FAST_STRINGS | MISC_NO_BTS_OR_PEBS },
			   { .index = MSR_MTRR_DEFAULT_TYPE, .data = MTRR_ALL_WRITE_BACK },
		   } };
	int accepted = kvm_call(vcpu->fd, KVM_SET_MSRS, &msrs, err);

	if (accepted >= 0 && (uint32_t)accepted < msrs.count)
		return fail(err, "KVM refused MSR %#x", msrs.entries[accepted].index);
	return accepted;
}

/*
 * Linux checks the size of the XSAVE area against CPUID, which follows XCR0. A KVM that runs on
 * QEMU's emulated CPU never sees the guest's XSETBV, so we set XCR0 to the value that Linux will
 * choose.
 */
static int enable_xsave(const struct vcpu *vcpu, const struct cpuid_table *cpuid, struct error *err)
{
	struct kvm_xcrs registers = { .nr_xcrs = 1,
				      .xcrs[0].value = cpuid_xsave_components(cpuid) };

	return registers.xcrs[0].value ? kvm_call(vcpu->fd, KVM_SET_XCRS, &registers, err) : 0;
}

static int enter_long_mode(const struct vcpu *vcpu, gpa_t entry, struct error *err)
{
	const struct kvm_segment code = { .selector = BOOT_CODE_SELECTOR,
					  .limit = UINT32_MAX,
					  .type = 0xb,
					  .present = 1,
					  .s = 1,
					  .l = 1,
					  .g = 1 };
	const struct kvm_segment data = { .selector = BOOT_DATA_SELECTOR,
					  .limit = UINT32_MAX,
					  .type = 0x3,
					  .present = 1,
					  .s = 1,
					  .db = 1,
					  .g = 1 };
	struct kvm_regs registers = { .rip = entry.value,
				      .rsi = LAYOUT_BOOT_PARAMS,
				      .rflags = X86_EFLAGS_FIXED };
	struct kvm_sregs special;

	if (kvm_call(vcpu->fd, KVM_GET_SREGS, &special, err) < 0)
		return -1;
	special.cs = code;
	special.ds = special.es = special.fs = special.gs = special.ss = data;
	special.gdt = (struct kvm_dtable){ .base = LAYOUT_GDT, .limit = BOOT_GDT_BYTES - 1 };
	special.idt = (struct kvm_dtable){ 0 };
	special.cr0 = X86_CR0_PE | X86_CR0_ET | X86_CR0_PG;
	special.cr3 = LAYOUT_PAGE_TABLES;
	special.cr4 = X86_CR4_PAE;
	special.efer = EFER_LONG_MODE;
	if (kvm_call(vcpu->fd, KVM_SET_SREGS, &special, err) < 0)
		return -1;
	return kvm_call(vcpu->fd, KVM_SET_REGS, &registers, err);
}

/* The other CPUs wait, inside KVM, for the first to start them. */
int x86_prepare_vcpus(struct machine *machine, struct error *err)
{
	const struct boot_plan *plan = &machine->config->boot;
	struct cpuid_table supported = { .count = CPUID_MAX_LEAVES }, guest;

	machine->cpuid = pages_reserve(sizeof(*machine->cpuid), err);
	if (!machine->cpuid || kvm_call(machine->config->fds[MONITOR_FD_KVM],
					KVM_GET_SUPPORTED_CPUID, &supported, err) < 0)
		return -1;
	cpuid_filter(&supported, 0, plan->cpus, machine->cpuid);
	if (machine->config->is_restored || machine_resumes_kernel(machine))
		return 0;
	for (unsigned cpu = 0; cpu < plan->cpus; cpu++) {
		cpuid_filter(&supported, cpu, plan->cpus, &guest);
		if (kvm_call(machine->vcpus[cpu].fd, KVM_SET_CPUID2, &guest, err) < 0 ||
		    set_msrs(&machine->vcpus[cpu], err) < 0 ||
		    enable_xsave(&machine->vcpus[cpu], &guest, err) < 0)
			return -1;
	}
	return enter_long_mode(&machine->vcpus[0], plan->kernel.entry, err);
}
