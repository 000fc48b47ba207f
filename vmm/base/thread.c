#include "thread.h"

#include <errno.h>

#include "util.h"

#define STACK_BYTES (64 * KIB)

int thread_start_small(pthread_t *thread, void *(*run)(void *), void *argument,
		       const sigset_t *blocked)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	int cause = blocked ? pthread_attr_setsigmask_np(&attributes, blocked) : 0;
	cause = cause ?: pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	errno = cause;
	return cause ? -1 : 0;
}
