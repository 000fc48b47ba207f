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

REQUEST_TYPE_WITH_FDS(evidence_request, 70,
	FIELD(evidence_request, id),
	FIELD(evidence_request, name),
	FIELD(evidence_request, draft),
	FIELD(evidence_request, jail),
	FIELD(evidence_request, verbatim));

const struct request_type *const diff_request_types[] = {
	&diff_request_type,
	&evidence_request_type,
	NULL
};
/* clang-format on */
