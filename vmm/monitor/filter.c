#include "filter.h"

/* From calls.c. */
extern const struct jail_filter monitor_uring_filter, monitor_poll_filter,
	monitor_savable_uring_filter, monitor_savable_poll_filter;

const struct jail_filter *filter_choose(bool with_io_uring, bool is_savable)
{
	static const struct jail_filter *const filters[2][2] = {
		{ &monitor_poll_filter, &monitor_uring_filter },
		{ &monitor_savable_poll_filter, &monitor_savable_uring_filter },
	};

	return filters[is_savable][with_io_uring];
}
