/*
 * One virtual machine. The main thread builds it and then becomes its I/O thread; each vCPU has a
 * thread of its own. Nothing is ever torn down: the process ends.
 */
#pragma once

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "blk/virtio_blk.h"
#include "cpuid_x86.h"
#include "monitor_protocol.h"
#include "serial.h"

struct vcpu {
	struct machine *machine;
	int fd;
	pid_t thread;
	struct kvm_run *run;
};

/* Where the vCPUs wait while they are held. Each rings the doorbell as it arrives. */
struct gate {
	pthread_mutex_t lock;
	pthread_cond_t opened;
	bool is_closed;
	unsigned waiting;
	pid_t process;
	struct io_doorbell doorbell;
};

struct machine {
	const struct monitor_config *config;
	int vm;
	struct guest_memory memory;
	uint8_t *dirty; /* becomes memory.dirty once writes are logged */
	const struct ram_slots *ram_slots;
	struct vcpu vcpus[LAYOUT_MAX_CPUS];
	pthread_barrier_t start_barrier;
	struct gate gate;
	struct cpuid_table *cpuid; /* the first vCPU's */
	uint32_t tsc_khz;	   /* once it has been saved or loaded */

	bool has_io_uring;
	struct device_host host;
	struct throttle throttles[THROTTLE_COUNT];
	int reserve;
	struct virtio_device *slots[LAYOUT_SLOT_COUNT];
	struct io_op control;
	struct monitor_rates rates;
	struct pause *pause; /* these two are NULL unless the machine is savable */
	struct copy *copy;

	/* The first vCPU to stop fills in the event, and then rings the doorbell. */
	atomic_flag stop_claimed;
	struct monitor_event stop_event;
	/* Orders the event's writes; C does not know that an eventfd does. */
	atomic_bool has_stop_event;
	struct io_doorbell stop_doorbell;
	bool stopped;

	struct serial serial;
};

/* An ioctl whose error names it. */
#define kvm_call(fd, request, argument, err) kvm_check(ioctl(fd, request, argument), #request, err)

static inline int kvm_check(int result, const char *request, struct error *err)
{
	return result < 0 ? fail_errno(err, "%s failed", request) : result;
}

/* machine.c. A machine is created empty. */
int machine_create(struct machine *machine, struct error *err);
int machine_add_memory(struct machine *machine, struct error *err);
int machine_map(const struct machine *machine, size_t index, struct guest_region region,
		uint32_t flags, struct error *err);
void machine_access_mmio(struct machine *machine, uint64_t address, uint8_t *data, size_t size,
			 bool write);
void machine_throttle(struct machine *machine, const struct monitor_rates *rates);
void machine_stop(struct machine *machine, enum monitor_stop reason, const char *text);

/*
 * Between these two, KVM and the devices log each page that is written, and KVM uses no huge page.
 */
int machine_log_writes(struct machine *machine, struct error *err);
void machine_stop_logging(struct machine *machine);

/* Only for use before the machine is loaded. */
static inline bool machine_resumes_kernel(const struct machine *machine)
{
	return machine->config->fds[MONITOR_FD_CACHED_KERNEL] >= 0;
}

static inline struct disk *machine_disk(const struct machine *machine, unsigned index)
{
	return virtio_blk_disk(machine->slots[LAYOUT_SLOT_FIRST_DISK + index]);
}

/* assemble.c. The machine must have its event loop. */
int machine_assemble(struct machine *machine, struct error *err);

/* requests.c. From now on, the event loop handles the supervisor's requests. */
void requests_listen(struct machine *machine);

/* transfer.c. Saves a machine that is paused, or loads one that has never run. */
void machine_transfer(struct machine *machine, struct state *state);

/* pause.c. pause_advance() is called after each turn of the event loop. */
int pause_open(struct machine *machine, struct error *err);
void pause_begin(struct machine *machine, const struct monitor_request *request);
void pause_advance(struct machine *machine);
bool pause_is_complete(const struct machine *machine);
void pause_end(struct machine *machine);

/* copy.c. copy_begin() takes over STREAM, and closes it when the copy is complete or has failed. */
int copy_open(struct machine *machine, struct error *err);
void copy_begin(struct machine *machine, uint32_t flags, int stream);

/* restore.c. Each loads an assembled machine. The first waits for the saved state. */
int restore_machine(struct machine *machine, struct error *err);
int restore_cached_kernel(struct machine *machine, struct error *err);

/* state_x86.c */
void x86_transfer(struct machine *machine, struct state *state);

/* machine_x86.c */
int x86_prepare_vm(const struct machine *machine, struct error *err);
int x86_prepare_vcpus(struct machine *machine, struct error *err);

/* ports_x86.c. Returns false if the access stopped the machine. */
bool x86_access_port(struct machine *machine, uint16_t port, uint8_t *data, bool write);

/*
 * vcpu.c. When vcpus_spawn() returns, the threads have finished libc's set-up, and wait for
 * vcpus_start().
 */
int vcpus_create(struct machine *machine, struct error *err);
int vcpus_spawn(struct machine *machine, struct error *err);
void vcpus_start(struct machine *machine);

/* None of these blocks. A vCPU that is at rest has completed its last exit. */
void vcpus_hold(struct machine *machine);
bool vcpus_are_at_rest(struct machine *machine);
void vcpus_resume(struct machine *machine);
