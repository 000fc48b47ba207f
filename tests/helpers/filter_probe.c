/* filter_probe [savable] uring|poll: the sweep of tests/escape, under the monitor's filter alone.
 */
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "filter.h"
#include "probe.h"

const struct jail_rule *probe_rules;
size_t probe_rule_count;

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
	struct jail_filter *filter = filter_compile(strcmp(argv[argc - 1], "uring") == 0, argc > 2);
	struct error err;
	int listener;

	setvbuf(stdout, output, _IOFBF, sizeof(output));
	probe_rules = filter->rules;
	probe_rule_count = filter->rule_count;
	probe_prepare();
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    jail_load(&(struct jail_ticket){ 0 }, filter, &listener, &err) < 0 ||
	    close(listener) < 0)
		return EXIT_FAILURE;
	probe_act();
	fflush(stdout);
	_exit(EXIT_SUCCESS);
}
