#include "progress.h"

#include <string.h>

#include "clock.h"
#include "helper.h"
#include "reply.h"

#define PROGRESS_MS 200

void progress_report(const char *activity, uint64_t done_bytes, uint64_t total_bytes)
{
	static uint64_t next_ns;
	static char last[128];

	if (clock_now_ns() < next_ns && strncmp(last, activity, sizeof(last) - 1) == 0)
		return;
	next_ns = clock_after_ms(PROGRESS_MS);
	snprintf(last, sizeof(last), "%s", activity);
	reply_text(HELPER_CLIENT_FD, REPLY_PROGRESS, done_bytes, "%lu %s", total_bytes, activity);
}
