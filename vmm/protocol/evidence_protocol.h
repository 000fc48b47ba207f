/* What the requests to vmm-diff and vmm-audit bring. */
#pragma once

#include "supervisor_protocol.h"

/* DIFF. Each directory has a checkpoint and its layers, which nobody writes. */
enum diff_fd {
	DIFF_FD_OUTPUT,
	DIFF_FD_AFTER,
	DIFF_FD_BEFORE, /* if it is missing, the `origin` in AFTER's record stands for it */
};

/*
 * AUDIT_VERIFY brings only the log, with the key as `source` and a head as `tag`. REPORT brings the
 * key likewise, and as `tag` why it has no diff, if it has none. DIGEST brings the file first.
 */
enum audit_fd {
	AUDIT_FD_LOG,
	AUDIT_FD_OUTPUT,
	AUDIT_FD_DIFF, /* as VMM_DIFF_JSON_PATCH */
};
