#pragma once

#include <pthread.h>
#include <signal.h>

/*
 * Starts a thread with a stack of 64 KiB, which is to be joined or never to end. It has the signals
 * in BLOCKED blocked, or with NULL, those of its caller. Fails with errno set.
 */
int thread_start_small(pthread_t *thread, void *(*run)(void *), void *argument,
		       const sigset_t *blocked);
