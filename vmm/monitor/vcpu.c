/* The vCPU threads. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fd.h"
#include "machine.h"
#include "thread.h"

#define KICK SIGUSR1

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

static bool stop_with_error(struct machine *machine, const char *what, uint64_t code)
{
	char text[80];

	snprintf(text, sizeof(text), "%s %lu", what, code);
	machine_stop(machine, MONITOR_KVM_ERROR, text);
	return false;
}

static bool pass_gate(struct gate *gate)
{
	pthread_mutex_lock(&gate->lock);
	gate->waiting++;
	if (gate->is_closed)
		fd_signal(gate->doorbell.fd);
	while (gate->is_closed)
		pthread_cond_wait(&gate->opened, &gate->lock);
	gate->waiting--;
	pthread_mutex_unlock(&gate->lock);
	return true;
}

/* Returns whether the vCPU goes on. */
static bool run_until_exit(struct vcpu *vcpu)
{
	struct machine *machine = vcpu->machine;
	struct kvm_run *run = vcpu->run;

	if (ioctl(vcpu->fd, KVM_RUN, 0) < 0)
		return errno == EINTR
			       ? pass_gate(&machine->gate)
			       : errno == EAGAIN ||
					 stop_with_error(machine, "KVM_RUN failed with error",
							 (uint64_t)errno);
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
		return stop_with_error(machine, "internal error", run->internal.suberror);
	case KVM_EXIT_FAIL_ENTRY:
		return stop_with_error(machine, "entry failed with reason",
				       run->fail_entry.hardware_entry_failure_reason);
	default:
		return stop_with_error(machine, "unexpected exit", run->exit_reason);
	}
}

static void *vcpu_thread(void *argument)
{
	struct vcpu *vcpu = argument;
	pthread_barrier_t *start_barrier = &vcpu->machine->start_barrier;

	vcpu->thread = gettid();
	pthread_setname_np(pthread_self(), "vcpu");
	pthread_barrier_wait(start_barrier); /* with vcpus_spawn() */
	pthread_barrier_wait(start_barrier); /* with vcpus_start() */
	while (run_until_exit(vcpu))
		continue;
	/*
	 * This blocks for ever, since the main thread never reaches the barrier a third time. To
	 * end the thread would need more system calls in the filter.
	 */
	pthread_barrier_wait(start_barrier);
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

/*
 * These two handlers do nothing. The signal only has to end KVM_RUN, and the doorbell the wait of
 * the event loop.
 */
static void ignore_kick(int number)
{
	(void)number;
}

static void ignore_doorbell(struct io_doorbell *doorbell)
{
	(void)doorbell;
}

static int open_gate(struct machine *machine, struct error *err)
{
	machine->gate.process = getpid();
	sigaction(KICK, &(struct sigaction){ .sa_handler = ignore_kick, .sa_flags = SA_RESTART },
		  NULL);
	return io_doorbell_open(machine->host.io, &machine->gate.doorbell, ignore_doorbell, err);
}

int vcpus_spawn(struct machine *machine, struct error *err)
{
	unsigned cpus = machine->config->boot.cpus;
	pthread_t thread;

	if (machine->config->is_savable && open_gate(machine, err) < 0)
		return -1;
	pthread_barrier_init(&machine->start_barrier, NULL, cpus + 1);
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		if (thread_start_small(&thread, vcpu_thread, &machine->vcpus[cpu], NULL) < 0)
			return fail_errno(err, "cannot start a thread for vCPU %u", cpu);
	pthread_barrier_wait(&machine->start_barrier);
	return 0;
}

void vcpus_start(struct machine *machine)
{
	pthread_barrier_wait(&machine->start_barrier);
}

/*
 * With immediate_exit, KVM_RUN completes the last exit and returns EINTR. The signal is for a vCPU
 * that is already inside KVM_RUN.
 */
static void set_gate(struct machine *machine, bool is_closed)
{
	struct gate *gate = &machine->gate;

	pthread_mutex_lock(&gate->lock);
	gate->is_closed = is_closed;
	for (const struct vcpu *vcpu = machine->vcpus;
	     vcpu < machine->vcpus + machine->config->boot.cpus; vcpu++) {
		vcpu->run->immediate_exit = is_closed;
		if (is_closed && vcpu->thread)
			tgkill(gate->process, vcpu->thread, KICK);
	}
	pthread_cond_broadcast(&gate->opened);
	pthread_mutex_unlock(&gate->lock);
}

void vcpus_hold(struct machine *machine)
{
	set_gate(machine, true);
}

void vcpus_resume(struct machine *machine)
{
	set_gate(machine, false);
}

bool vcpus_are_at_rest(struct machine *machine)
{
	pthread_mutex_lock(&machine->gate.lock);
	bool at_rest = machine->gate.waiting == machine->config->boot.cpus;
	pthread_mutex_unlock(&machine->gate.lock);
	return at_rest;
}
