#include "virtio.h"

#include <linux/virtio_config.h>

#include "fd.h"

#define MAGIC 0x74726976 /* "virt" */
#define VERSION 2
#define VENDOR 0x006d6d76 /* "vmm" */

static const struct state_field virtio_state[] = {
	STATE_FIELD(struct virtio_device, registers.status),
	STATE_FIELD(struct virtio_device, registers.interrupt_status),
	STATE_FIELD(struct virtio_device, features),
	STATE_FIELD(struct virtio_device, offered_select),
	STATE_FIELD(struct virtio_device, features_select),
	STATE_FIELD(struct virtio_device, queue_select),
	{ 0 },
};

struct virtq *virtio_selected_queue(struct virtio_device *device)
{
	return device->queue_select < device->type->queue_count
		       ? &device->queues[device->queue_select]
		       : NULL;
}

void virtio_refresh_registers(struct virtio_device *device)
{
	struct virtio_registers *registers = &device->registers;
	const struct virtq *queue = virtio_selected_queue(device);

	registers->magic = MAGIC;
	registers->version = VERSION;
	registers->device_id = device->type->id;
	registers->vendor_id = VENDOR;
	registers->offered_features =
		virtio_get_half(device->offered_features, device->offered_select);
	registers->queue_size_max = queue ? VIRTQ_MAX_SIZE : 0;
	registers->queue_ready = queue ? queue->ready : 0;
	/* This says that there is no such region. */
	registers->shared_memory_size[0] = registers->shared_memory_size[1] = UINT32_MAX;
}

static void interrupt(struct virtio_device *device, uint32_t cause)
{
	device->registers.interrupt_status |= cause;
	fd_signal(device->interrupt_fd);
}

void virtio_announce_config(struct virtio_device *device)
{
	if (device->registers.status & VIRTIO_CONFIG_S_DRIVER_OK)
		interrupt(device, VIRTIO_MMIO_INT_CONFIG);
}

void virtio_require_reset(struct virtio_device *device, const char *reason)
{
	if (atomic_fetch_or(&device->registers.status, VIRTIO_CONFIG_S_NEEDS_RESET) &
	    VIRTIO_CONFIG_S_NEEDS_RESET)
		return;
	virtio_announce_config(device);
	device->host->report_fault(device->host, device->type->name, reason, true);
}

void virtio_report_refusal(struct virtio_device *device, const char *reason)
{
	if (reason != device->last_refusal)
		device->host->report_fault(device->host, device->type->name, reason, false);
	device->last_refusal = reason;
}

static bool holds_chains(const struct virtio_device *device)
{
	FOR_EACH (queue, device->queues)
		if (queue->held)
			return true;
	return false;
}

static void become_idle(struct virtio_device *device)
{
	state_clear(virtio_state, device);
	memset(device->queues, 0, sizeof(device->queues));
	device->phase = VIRTIO_IDLE;
}

static void finish_reset(struct virtio_device *device)
{
	if (device->type->reset)
		device->type->reset(device);
	pthread_mutex_lock(&device->lock);
	become_idle(device);
	pthread_cond_broadcast(&device->stopped);
	pthread_mutex_unlock(&device->lock);
}

static void serve(struct virtio_device *device)
{
	bool wanted = false;

	FOR_EACH (queue, device->queues)
		virtq_count_turn(queue);
	if (!device->paused && !(device->registers.status & VIRTIO_CONFIG_S_NEEDS_RESET))
		device->type->serve(device);
	FOR_EACH (queue, device->queues) {
		wanted |= virtq_publish(queue);
		if (queue->polling_turns)
			virtio_wake(device);
		if (queue->fault)
			virtio_require_reset(device, queue->fault);
	}
	if (wanted)
		interrupt(device, VIRTIO_MMIO_INT_VRING);
}

static void run_service(struct io_task *task)
{
	struct virtio_device *device = CONTAINER_OF(task, struct virtio_device, service);
	enum virtio_phase phase = device->phase;

	if (phase == VIRTIO_RUNNING)
		serve(device);
	else if (phase == VIRTIO_STOPPING && !holds_chains(device))
		finish_reset(device);
}

static void notified(struct io_doorbell *doorbell)
{
	virtio_wake(CONTAINER_OF(doorbell, struct virtio_device, doorbell));
}

int virtio_open(struct virtio_device *device, const struct device_host *host, struct error *err)
{
	device->host = host;
	device->offered_features |= BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_RING_F_INDIRECT_DESC) |
				    BIT(VIRTIO_RING_F_EVENT_IDX);
	virtio_refresh_registers(device);
	device->service.run = run_service;
	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->stopped, NULL);
	device->interrupt_fd = fd_open_event(err);
	if (device->interrupt_fd < 0)
		return -1;
	return io_doorbell_open(host->io, &device->doorbell, notified, err);
}

void virtio_start(struct virtio_device *device)
{
	bool event_index = virtio_has(device, VIRTIO_RING_F_EVENT_IDX);

	FOR_EACH (queue, device->queues) {
		const char *fault =
			queue->ready ? virtq_start(queue, device->host->memory, event_index) : NULL;

		if (fault)
			virtio_require_reset(device, fault);
	}
	device->phase = VIRTIO_RUNNING;
	fd_signal(device->doorbell.fd);
}

void virtio_reset(struct virtio_device *device)
{
	if (device->phase == VIRTIO_IDLE) {
		become_idle(device);
		return;
	}
	device->phase = VIRTIO_STOPPING;
	fd_signal(device->doorbell.fd);
	while (device->phase == VIRTIO_STOPPING)
		pthread_cond_wait(&device->stopped, &device->lock);
}

void virtio_wake(struct virtio_device *device)
{
	io_defer(device->host->io, &device->service);
}

void virtio_pause(struct virtio_device *device, bool paused)
{
	device->paused = paused;
	virtio_wake(device);
}

bool virtio_is_at_rest(const struct virtio_device *device)
{
	return !device->service.queued && (device->phase == VIRTIO_IDLE || !holds_chains(device));
}

void virtio_transfer(struct virtio_device *device, struct state *state)
{
	const uint32_t running = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK;

	state_transfer_all(state, virtio_state, device);
	for (unsigned i = 0; i < device->type->queue_count; i++)
		state_transfer_all(state, virtq_state, &device->queues[i]);
	if (!state_has_loaded(state))
		return;
	FOR_EACH (queue, device->queues)
		if (queue->next_used != queue->published_used)
			state_fail(state, "a queue of %s was not at rest", device->type->name);
	virtio_refresh_registers(device);
	if (device->registers.status & VIRTIO_CONFIG_S_FEATURES_OK &&
	    device->features & ~device->offered_features) {
		state_fail(state, "the guest uses features that %s lacks here", device->type->name);
	} else if (!state->has_failed && (device->registers.status & running) == running) {
		/* A notification or an interrupt may have been in flight, so both are repeated. */
		virtio_start(device);
		interrupt(device, VIRTIO_MMIO_INT_VRING);
	}
}

void virtio_serve_each(struct virtio_device *device, unsigned queue,
		       size_t (*handle)(struct virtio_device *, const struct virtq_chain *))
{
	struct virtq_chain chain;

	for (unsigned budget = VIRTIO_BUDGET; budget; budget--) {
		if (!virtq_pop(&device->queues[queue], &chain))
			return;
		virtq_push(&device->queues[queue], &chain, handle(device, &chain));
	}
	virtio_wake(device);
}
