/* The part of a probe that only a monitor has. */
#include "io.h"
#include "probe.h"

struct io *probe_io;

__typeof__(io_open_uring) __wrap_io_open_uring, __real_io_open_uring;

struct io *__wrap_io_open_uring(int slow_to_close, struct error *err)
{
	error_set(err, 0, "the probe does without");
	return probe_io = probe && probe->has_no_ring ? NULL
						      : __real_io_open_uring(slow_to_close, err);
}
