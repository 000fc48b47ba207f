#include "diff_protocol.h"

/* clang-format off */
REQUEST_TYPE_WITH_FDS(diff_request, 34,
	FIELD(diff_request, diff.since),
	FIELD(diff_request, diff.until),
	FIELD(diff_request, diff.paths),
	FIELD(diff_request, diff.exclude),
	FIELD(diff_request, diff.format),
	FIELD(diff_request, diff.verbatim),
	FIELD(diff_request, diff.export_directory),
	FIELD(diff_request, diff.limit_bytes),
	FIELD(diff_request, diff.timeout_ms),
	FIELD(diff_request, diff.jail));

const struct request_type *const diff_request_types[] = {
	&diff_request_type,
	NULL
};
/* clang-format on */
