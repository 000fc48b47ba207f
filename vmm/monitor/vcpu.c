/* The vCPU threads. */
#include <sys/mman.h>

#include "machine.h"

#define STACK_BYTES (64 * KIB)

/* A wide access is one to each port in turn, and a string instruction repeats that. */
static bool access_ports(struct machine *machine, struct kvm_run *run)
{
	uint8_t *data = (uint8_t *)run + run->io.data_offset;

	for (uint32_t i = 0; i < run->io.count * run->io.size; i++)
		if (!x86_access_port(machine, (uint16_t)(run->io.port + i % run->io.size), data + i,
				     run->io.direction == KVM_EXIT_IO_OUT))
			return false;
	return true;
}

static bool give_up(struct machine *machine, const char *what, uint64_t code)
{
	char text[80];

	snprintf(text, sizeof(text), "%s %lu", what, code);
	machine_stop(machine, MONITOR_KVM_ERROR, text);
	return false;
}

/* Returns whether the vCPU goes on. */
static bool run_until_exit(struct vcpu *vcpu)
{
	struct machine *machine = vcpu->machine;
	struct kvm_run *run = vcpu->run;

	if (ioctl(vcpu->fd, KVM_RUN, 0) < 0)
		return errno == EINTR || errno == EAGAIN ||
		       give_up(machine, "KVM_RUN failed with error", (uint64_t)errno);
	switch (run->exit_reason) {
	case KVM_EXIT_IO:
		return access_ports(machine, run);
	case KVM_EXIT_MMIO:
		machine_access_mmio(machine, run->mmio.phys_addr, run->mmio.data, run->mmio.len,
				    run->mmio.is_write);
		return true;
	case KVM_EXIT_SHUTDOWN:
		machine_stop(machine, MONITOR_TRIPLE_FAULT, "");
		return false;
	case KVM_EXIT_INTERNAL_ERROR:
		return give_up(machine, "internal error", run->internal.suberror);
	case KVM_EXIT_FAIL_ENTRY:
		return give_up(machine, "entry failed with reason",
			       run->fail_entry.hardware_entry_failure_reason);
	default:
		return give_up(machine, "unexpected exit", run->exit_reason);
	}
}

static void *vcpu_thread(void *argument)
{
	struct vcpu *vcpu = argument;
	pthread_barrier_t *start_line = &vcpu->machine->start_line;

	pthread_barrier_wait(start_line); /* with vcpus_spawn() */
	pthread_barrier_wait(start_line); /* with vcpus_release() */
	while (run_until_exit(vcpu))
		continue;
	/* The main thread never comes a third time. Ending a thread needs more system calls. */
	pthread_barrier_wait(start_line);
	return NULL;
}

int vcpus_create(struct machine *machine, struct error *err)
{
	int run_bytes =
		kvm_call(machine->config->fds[MONITOR_FD_KVM], KVM_GET_VCPU_MMAP_SIZE, 0, err);

	for (unsigned long cpu = 0; run_bytes >= 0 && cpu < machine->config->boot.cpus; cpu++) {
		struct vcpu *vcpu = &machine->vcpus[cpu];

		vcpu->machine = machine;
		vcpu->fd = kvm_call(machine->vm, KVM_CREATE_VCPU, cpu, err);
		if (vcpu->fd < 0)
			return -1;
		vcpu->run = mmap(NULL, (size_t)run_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
				 vcpu->fd, 0);
		if (vcpu->run == MAP_FAILED)
			return fail_errno(err, "cannot map a vCPU");
	}
	return run_bytes;
}

int vcpus_spawn(struct machine *machine, struct error *err)
{
	unsigned cpus = machine->config->boot.cpus;
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_barrier_init(&machine->start_line, NULL, cpus + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		errno = pthread_create(&thread, &attributes, vcpu_thread, &machine->vcpus[cpu]);
		if (errno)
			return fail_errno(err, "cannot start a thread for vCPU %u", cpu);
	}
	pthread_barrier_wait(&machine->start_line);
	return 0;
}

void vcpus_release(struct machine *machine)
{
	pthread_barrier_wait(&machine->start_line);
}
