/* How long logs outlive their sandboxes. */
#pragma once

#include "clock.h"
#include "error.h"

struct retention {
	uint64_t keep_ms;
	bool spares_format_1; /* whose users were told that nothing would remove it */
};

#define RETENTION_DEFAULT ((struct retention){ MS_PER_S * 3600 * 24 * 30, true })

/* Also removes cached digests that are older than the default. */
int retention_apply(struct retention retention, struct error *err);
