/* Makes records out of what callers ask for. Each has its own strings, and every default in it. */
#pragma once

#include "image.h"
#include "record.h"
#include "sandbox_spec.h"

/* For a run or a creation, to which its IMAGE has been applied. */
int settings_draft(const struct sandbox_spec *spec, const struct image *image,
		   struct record *record, struct error *err);

/* A run's paths stay as its caller spelt them until they are open. This makes them absolute. */
void settings_anchor_run(struct record *record);

int settings_update(const struct record *old, const struct vmm_config *changes,
		    struct record *record, struct error *err);

/* For a fork, whose command has had the parent's applied to it. */
int settings_inherit(const struct record *parent, const struct sandbox_spec *spec,
		     struct record *record, struct error *err);

/* When a sandbox expires that has this long from now; 0 for never. */
uint64_t settings_expiry(uint64_t ttl_ms);
