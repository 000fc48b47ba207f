#include "rig.h"

#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fd.h"

struct input *input;
struct device_host host;
const struct kind *kind;
struct virtio_device *device;

static struct guest_memory memory;
static struct throttle throttles[THROTTLE_COUNT];

static struct poke {
	unsigned looks_left;
	uint64_t address, value;
	size_t size;
} poke;

static struct {
	unsigned calls_left;
	int error; /* or 0, to be short */
} spoiling;

__typeof__(guest_readable) __wrap_guest_readable, __real_guest_readable;
__typeof__(guest_writable) __wrap_guest_writable, __real_guest_writable;
__typeof__(scatter_read) __wrap_scatter_read, __real_scatter_read;
__typeof__(io_submit) __wrap_io_submit, __real_io_submit;
__typeof__(preadv2) __wrap_preadv2, __real_preadv2;
__typeof__(pwritev2) __wrap_pwritev2, __real_pwritev2;
__typeof__(fallocate) __wrap_fallocate, __real_fallocate;
__typeof__(fdatasync) __wrap_fdatasync;
__typeof__(pthread_cond_wait) __wrap_pthread_cond_wait;

static void notice_look(void)
{
	if (poke.looks_left && !--poke.looks_left)
		memcpy(memory.regions[0].host + poke.address, &poke.value, poke.size);
}

void rig_poke(bool is_later)
{
	poke.address = driver_take_address() % (RAM_BYTES - sizeof(poke.value));
	poke.size = BIT(take_below(input, 4));
	poke.value = take_number(input);
	poke.looks_left = 1 + (is_later ? (unsigned)take_below(input, 16) : 0);
	if (!is_later)
		notice_look();
}

const void *__wrap_guest_readable(const struct guest_memory *from, gpa_t address, uint64_t size)
{
	notice_look();
	return __real_guest_readable(from, address, size);
}

void *__wrap_guest_writable(const struct guest_memory *from, gpa_t address, uint64_t size)
{
	notice_look();
	return __real_guest_writable(from, address, size);
}

size_t __wrap_scatter_read(const struct scatter *from, size_t offset, void *data, size_t size)
{
	size_t count = __real_scatter_read(from, offset, data, size);

	notice_look();
	return count;
}

/* ASan does not see what the kernel touches. */
void __wrap_io_submit(struct io *io, struct io_op *op)
{
	HOLDS(!op->busy);
	for (unsigned i = 0; (op->opcode == IO_READ || op->opcode == IO_WRITE) && i < op->iov_count;
	     i++)
		HOLDS(!__asan_region_is_poisoned(op->iov[i].iov_base, op->iov[i].iov_len));
	__real_io_submit(io, op);
}

void rig_spoil_io(void)
{
	static const int errors[] = { 0, ENOSPC, EIO, EOPNOTSUPP };

	spoiling.calls_left = 1 + (unsigned)take_below(input, 8);
	spoiling.error = errors[take_below(input, ARRAY_LEN(errors))];
}

static bool is_spoiled(void)
{
	errno = spoiling.error ?: EIO;
	return spoiling.calls_left && !--spoiling.calls_left;
}

static ssize_t transfer(__typeof__(preadv2) *call, int fd, const struct iovec *iov, int count,
			off_t offset)
{
	if (offset < 0 || !count || !is_spoiled())
		return call(fd, iov, count, offset, 0);
	return spoiling.error
		       ? -1
		       : call(fd, &(struct iovec){ iov->iov_base, iov->iov_len / 2 }, 1, offset, 0);
}

ssize_t __wrap_preadv2(int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
	HOLDS(!flags);
	return transfer(__real_preadv2, fd, iov, count, offset);
}

ssize_t __wrap_pwritev2(int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
	HOLDS(!flags);
	return transfer(__real_pwritev2, fd, iov, count, offset);
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size)
{
	return is_spoiled() ? -1 : __real_fallocate(fd, mode, offset, size);
}

int __wrap_fdatasync(int fd)
{
	(void)fd;
	return is_spoiled() ? -1 : 0;
}

void rig_turn(void)
{
	WORKS(io_run(host.io, false, &problem));
}

void rig_tick(void)
{
	FOR_EACH (throttle, throttles)
		eventfd_write(throttle->op.fd, 10);
}

static void hurry(void)
{
	rig_tick();
	if (kind->relieve)
		kind->relieve();
	rig_turn();
}

/* A vCPU waits here for a reset. If that never comes, libFuzzer calls it a hang. */
int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock)
{
	(void)condition;
	pthread_mutex_unlock(lock);
	hurry();
	return pthread_mutex_lock(lock);
}

void rig_rest(void)
{
	virtio_pause(device, true);
	while (!virtio_is_at_rest(device))
		hurry();
}

static void hear_fault(const struct device_host *from, const char *name, const char *reason,
		       bool needs_reset)
{
	(void)needs_reset;
	HOLDS(from == &host && name[0] && reason[0]);
}

/* Each throttle counts rig_tick() in place of its timer. */
void rig_open(void)
{
	static uint8_t dirty[RAM_BYTES / PAGE_BYTES / 8];
	static struct traffic traffic;
	uint64_t choices = take(input, 1);

	memory.regions[0] =
		(struct guest_region){ GPA(0), RAM_BYTES, aligned_alloc(PAGE_BYTES, RAM_BYTES) };
	memset(memory.regions[0].host, 0, RAM_BYTES);
	memory.dirty = choices & 1 ? dirty : NULL;
	host = (struct device_host){
		io_open_poll(&problem), &memory, hear_fault, throttles, &traffic, NULL
	};
	FOR_EACH (throttle, throttles) {
		AUTO_CLOSE int ticks = fd_open_event(&problem);

		WORKS(throttle_open(throttle, host.io, &problem));
		WORKS(dup2(ticks, throttle->op.fd));
		throttle->bytes_per_s = (choices & 6) == 6 ? 16 * MIB : 0;
	}
}
