/* Verifies the hash chain and the signatures of an audit log. */
#pragma once

#include "seal.h"
#include "vmm.h"

/*
 * Reads FD to its end, or to the first bad record, and puts the verdict in AUDIT. HEAD may be NULL.
 * It fails only if FD cannot be read.
 */
int verify_log(int fd, const uint8_t *key, const uint8_t *head, struct vmm_audit *audit,
	       struct error *err);
