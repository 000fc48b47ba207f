/* How fallible.c asks inject.c: by a system call that Linux has never had. */
#pragma once

#include <sys/syscall.h>

#define INJECT_QUESTION SYS_tuxcall

enum question {
	QUESTION_START,
	QUESTION_ALLOCATE,
};
