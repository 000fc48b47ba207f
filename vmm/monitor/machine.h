/*
 * One virtual machine. The main thread builds it and then becomes its I/O thread; each vCPU has a
 * thread of its own. Nothing is ever torn down: the process ends.
 */
#pragma once

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "monitor_protocol.h"
#include "serial.h"
#include "virtio.h"

struct vcpu {
	struct machine *machine;
	int fd;
	struct kvm_run *run;
};

struct machine {
	const struct monitor_config *config;
	int vm;
	uint32_t kvm_slots_used;
	struct guest_memory memory;
	struct vcpu vcpus[LAYOUT_MAX_CPUS];
	pthread_barrier_t start_line;

	bool has_io_uring;
	struct device_host host;
	struct throttle throttles[THROTTLE_COUNT];
	struct virtio_device *slots[LAYOUT_SLOT_COUNT];
	struct io_op control;

	/* The first vCPU to stop fills in the event, and then rings. */
	atomic_flag stop_claimed;
	struct monitor_event stop_event;
	struct io_doorbell stop_bell;
	bool stopped;

	struct serial serial;
};

/* An ioctl whose error names it. */
#define kvm_call(fd, request, argument, err) kvm_check(ioctl(fd, request, argument), #request, err)

static inline int kvm_check(int result, const char *request, struct error *err)
{
	return result < 0 ? fail_errno(err, "%s failed", request) : result;
}

/* machine.c. A machine is created empty, and assembled once it has an event loop. */
int machine_create(struct machine *machine, struct error *err);
int machine_assemble(struct machine *machine, struct error *err);
void machine_access_mmio(struct machine *machine, uint64_t address, uint8_t *data, size_t size,
			 bool write);
void machine_set_rates(struct machine *machine, const struct monitor_rates *rates);
void machine_stop(struct machine *machine, enum monitor_stop reason, const char *text);

/* machine_x86.c */
int x86_prepare_vm(const struct machine *machine, struct error *err);
int x86_prepare_vcpus(const struct machine *machine, struct error *err);

/* ports_x86.c. Returns false if the access stopped the machine. */
bool x86_access_port(struct machine *machine, uint16_t port, uint8_t *data, bool write);

/* vcpu.c. Spawned threads are past libc's set-up, and wait to be released. */
int vcpus_create(struct machine *machine, struct error *err);
int vcpus_spawn(struct machine *machine, struct error *err);
void vcpus_release(struct machine *machine);
