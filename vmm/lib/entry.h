/*
 * Checks a guest's description of one of its files. This runs in the caller, and
 * tests/fuzz/file_entry.c fuzzes it.
 */
#pragma once

#include "agent_request.h"
#include "error.h"
#include "vmm.h"

struct entry {
	struct agent_file_entry head;
	char texts[AGENT_FILE_MAX_TEXT_BYTES];
	struct vmm_file_info info;
};

/* Call this once the head has been read. Returns how many bytes of `texts` follow, or -1. */
int entry_measure(const struct entry *entry, struct error *err);

/* Call this once those bytes have been read. It fills `info`. */
int entry_parse(struct entry *entry, struct error *err);
