/* Monotonic time, which all the processes of a sandbox share. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_NEVER UINT64_MAX

static inline uint64_t clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_after_ms(uint64_t delay_ms)
{
	uint64_t now = clock_now_ns();

	return delay_ms < (CLOCK_NEVER - now) / NS_PER_MS ? now + delay_ms * NS_PER_MS
							  : CLOCK_NEVER;
}
