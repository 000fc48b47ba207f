/* Reads what a guest says of one of its files, which may be anything. */
#pragma once

#include "errand.h"
#include "error.h"
#include "vmm.h"

struct entry {
	struct errand_entry head;
	char texts[ERRAND_MAX_TEXT_BYTES];
	struct vmm_file_info info;
};

/* Once the head has been read: how many bytes of `texts` are to follow, or -1. */
int entry_measure(const struct entry *entry, struct error *err);

/* Once they have, fills `info`. */
int entry_parse(struct entry *entry, struct error *err);
