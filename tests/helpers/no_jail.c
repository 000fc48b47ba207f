/* For a monitor with TSan in it, which makes calls of its own. Its first report ends it. */
#include "jail_private.h"

__typeof__(jail_isolate) __wrap_jail_isolate;
__typeof__(jail_load_filter) __wrap_jail_load_filter;
const char *__tsan_default_options(void);

const char *__tsan_default_options(void)
{
	return "halt_on_error=1:log_path=/var/tmp/vmm-races";
}

int __wrap_jail_isolate(struct jail_setup *setup, const struct jail_limits *limits,
			struct error *err)
{
	(void)limits;
	(void)err;
	setup->layers = JAIL_ALL_LAYERS;
	return 0;
}

int __wrap_jail_load_filter(struct jail_setup *setup, const struct jail_filter *filter,
			    int *listener, struct error *err)
{
	(void)setup;
	(void)filter;
	(void)err;
	*listener = -1;
	return 0;
}
