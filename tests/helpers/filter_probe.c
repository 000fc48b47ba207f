/*
 * filter_probe [savable] uring|poll: the sweep of tests/escape, under the monitor's filter alone.
 * With i386 in their place, it makes a call of that kind whose number the filter has. With
 * `savable slots`, it tries to change the fixed arguments, and to point elsewhere.
 */
#include <linux/kvm.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "filter.h"
#include "probe.h"

const char *probe_rules;

void probe_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
}

static void try_slots(const char *slots)
{
	int zeros = STDIN_FILENO;
	struct iovec target = { (void *)slots, 1 };

	madvise((void *)slots, 1, MADV_DONTNEED);
	printf("%s %s\n", preadv2(zeros, &target, 1, 0, 0) < 0 ? strerrorname_np(errno) : "",
	       slots);
	for (long offset = -8192; offset < 8192; offset++)
		for (long high = 0; high < 2; high++)
			if (ioctl(-1, KVM_SET_USER_MEMORY_REGION, slots + offset + (high << 32)) <
				    0 &&
			    errno != ENOSYS)
				printf("%ld\n", offset + (high << 32));
}

int main(int argc, char **argv)
{
	static char output[64 * KIB];
	const struct jail_filter *filter =
		filter_choose(strcmp(argv[argc - 1], "uring") == 0, argc > 2);
	static const char text[JAIL_FIXED_COUNT * JAIL_FIXED_BYTES] = "intact";
	struct error err;
	const char *slots = jail_fix_arguments(text, &err);
	int listener;

	setvbuf(stdout, output, _IOFBF, sizeof(output));
	probe_rules = filter->rules;
	probe_prepare();
	if (!slots || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    jail_load_filter(&(struct jail_setup){ 0 }, filter, &listener, &err) < 0 ||
	    close(listener) < 0)
		return EXIT_FAILURE;
	if (strcmp(argv[argc - 1], "i386") == 0)
		__asm__ volatile("int $0x80" : "+a"(*(long[]){ SYS_close }) : "b"(-1) : "memory");
	if (strcmp(argv[argc - 1], "slots") == 0)
		try_slots(slots);
	else
		probe_act();
	fflush(stdout);
	_exit(EXIT_SUCCESS);
}
