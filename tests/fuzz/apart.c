/*
 * Runs each input in a child, for code that lasts as long as its process and frees nothing. The
 * child hands back libFuzzer's counters, which is all that guides it.
 */
#include <sanitizer/allocator_interface.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz.h"

#define MAX_HEAP_BYTES (4 * GIB) /* libFuzzer watches only its own */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
_Noreturn void __wrap__exit(int status), __real__exit(int status);
int __llvm_profile_write_file(void) __attribute__((weak));
void __llvm_profile_reset_counters(void) __attribute__((weak));

extern uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[];

static uint8_t *shared;

/* ASan's memcpy() would object to the counters, which have no bounds that it knows of. */
__attribute__((no_sanitize("address", "undefined", "coverage"))) static void
copy_counters(void *to, const void *from)
{
	size_t size = (size_t)(__stop___sancov_cntrs - __start___sancov_cntrs);

	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* A program may give up on its input. Only a signal or a sanitizer makes a finding. */
void __wrap__exit(int status)
{
	(void)status;
	copy_counters(shared, __start___sancov_cntrs);
	if (__llvm_profile_write_file)
		__llvm_profile_write_file();
	__real__exit(EXIT_SUCCESS);
}

void __sanitizer_malloc_hook(const volatile void *ptr, size_t size)
{
	static size_t unchecked;

	(void)ptr;
	if ((unchecked += size) < 64 * MIB)
		return;
	unchecked = 0;
	HOLDS(__sanitizer_get_current_allocated_bytes() < MAX_HEAP_BYTES);
}

static _Noreturn void be_child(struct input input)
{
	WORKS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	/* These are libFuzzer's, and would have the child save the input as well. */
	signal(SIGABRT, SIG_DFL);
	signal(SIGXFSZ, SIG_IGN);
	if (__llvm_profile_reset_counters)
		__llvm_profile_reset_counters();
	fuzz_one(&input);
	__wrap__exit(EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int status;

	if (!shared)
		shared = mmap(NULL, (size_t)(__stop___sancov_cntrs - __start___sancov_cntrs),
			      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	HOLDS(shared != MAP_FAILED);
	pid_t child = fork();
	WORKS(child);
	if (!child)
		be_child((struct input){ data, size });
	HOLDS(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
	HOLDS(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS);
	copy_counters(__start___sancov_cntrs, shared);
	return 0;
}
