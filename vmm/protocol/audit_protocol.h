/* The requests that vmm-audit serves. request.h says how they travel. */
#pragma once

#include "request.h"

extern const struct request_type *const audit_request_types[];

/* The text of the final reply is this user's public key. */
struct audit_key_request {
};

/* The final reply has a file with a struct vmm_audit. vmm_audit_verify() describes the strings. */
struct audit_verify_request {
	const char *key, *head;
	struct {
		int log;
	} fds;
};

struct report_request {
	const char *key;
	const char *why_no_diff; /* It is NULL if there is a diff. */
	struct {
		int log, output;
		int diff; /* In the format VMM_DIFF_JSON_PATCH, or -1. */
	} fds;
};

/* The text of the final reply is the digest of the disk. */
struct digest_request {
	struct {
		int disk;
	} fds;
};

extern const struct request_type audit_key_request_type, audit_verify_request_type,
	report_request_type, digest_request_type;
