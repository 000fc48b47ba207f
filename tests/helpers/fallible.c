/* Linked into a program, it lets inject.c know when that starts, and fail its allocations. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "inject.h"

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
	*__libc_realloc(void *old, size_t size);

static int is_denied(enum question question)
{
	int before = errno, is_failure = syscall(INJECT_QUESTION, question) < 0 && errno == ENOMEM;

	errno = is_failure ? ENOMEM : before;
	return is_failure;
}

__attribute__((constructor)) static void start(void)
{
	is_denied(QUESTION_START);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *malloc(size_t size)
{
	return is_denied(QUESTION_ALLOCATE) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return is_denied(QUESTION_ALLOCATE) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return size && is_denied(QUESTION_ALLOCATE) ? NULL : __libc_realloc(old, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
