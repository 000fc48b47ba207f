#pragma once

#include "seal.h"
#include "vmm.h"

/* Reads FD to its end, or to the first bad record. HEAD may be NULL. Only reading can fail. */
int verify_log(int fd, const uint8_t *key, const uint8_t *head, struct vmm_audit *audit,
	       struct error *err);
