/* Starts threads that need little memory. */
#pragma once

#include <pthread.h>
#include <signal.h>

/*
 * Starts a thread with a stack of 64 KiB. It must be joined, or never end. Its signal mask is
 * BLOCKED or, if that is NULL, the caller's. Fails with errno set.
 */
int thread_start_small(pthread_t *thread, void *(*run)(void *), void *argument,
		       const sigset_t *blocked);
