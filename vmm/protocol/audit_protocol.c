#include "audit_protocol.h"

/* clang-format off */
REQUEST_TYPE(audit_key_request, 35);
REQUEST_TYPE_WITH_FDS(audit_verify_request, 36,
	FIELD_AS(audit_verify_request, key, "source"),
	FIELD_AS(audit_verify_request, head, "tag"));
REQUEST_TYPE_WITH_FDS(report_request, 37,
	FIELD_AS(report_request, key, "source"),
	FIELD_AS(report_request, why_no_diff, "tag"));
REQUEST_TYPE_WITH_FDS(digest_request, 38);

const struct request_type *const audit_request_types[] = {
	&audit_key_request_type,
	&audit_verify_request_type,
	&report_request_type,
	&digest_request_type,
	NULL
};
/* clang-format on */
