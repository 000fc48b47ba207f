/*
 * filter_probe [savable] uring|poll: the sweep of tests/escape, under the monitor's filter alone.
 * With i386 in their place, it makes a call of that kind whose number the filter has.
 */
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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

int main(int argc, char **argv)
{
	static char output[64 * KIB];
	const struct jail_filter *filter =
		filter_choose(strcmp(argv[argc - 1], "uring") == 0, argc > 2);
	struct error err;
	int listener;

	setvbuf(stdout, output, _IOFBF, sizeof(output));
	probe_rules = filter->rules;
	probe_prepare();
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    jail_load_filter(&(struct jail_setup){ 0 }, filter, &listener, &err) < 0 ||
	    close(listener) < 0)
		return EXIT_FAILURE;
	if (strcmp(argv[argc - 1], "i386") == 0)
		__asm__ volatile("int $0x80" : "+a"(*(long[]){ SYS_close }) : "b"(-1) : "memory");
	probe_act();
	fflush(stdout);
	_exit(EXIT_SUCCESS);
}
