/*
 * Clocks and deadlines. A time in nanoseconds is on the monotonic clock, which all the processes of
 * a sandbox share, unless its name says "wall".
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define MS_PER_S UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_NEVER UINT64_MAX
#define CLOCK_TEXT_BYTES 40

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

/* A function, since MIN() would read the clock twice. */
static inline uint64_t clock_left_ns(uint64_t deadline_ns)
{
	uint64_t now = clock_now_ns();

	return deadline_ns > now ? deadline_ns - now : 0;
}

/* The time since 1970, for dates that must outlast a restart of the host. */
static inline uint64_t clock_wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_wall_ms(void)
{
	return clock_wall_ns() / NS_PER_MS;
}

/* Formats the time as in RFC 3339, in UTC. */
static inline void clock_format(uint64_t wall_ms, char text[CLOCK_TEXT_BYTES])
{
	time_t seconds = (time_t)(wall_ms / MS_PER_S);
	struct tm parts = { 0 };

	gmtime_r(&seconds, &parts);
	size_t size = strftime(text, CLOCK_TEXT_BYTES, "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(text + size, CLOCK_TEXT_BYTES - size, ".%03luZ", wall_ms % MS_PER_S);
}
