/* Checks a caller's options and makes a record of them, with its own strings and all defaults. */
#pragma once

#include "image.h"
#include "record.h"
#include "sandbox_spec.h"

/* Makes the record of a new sandbox. origin_apply() has already applied IMAGE to SPEC. */
int settings_draft(const struct sandbox_spec *spec, const struct image *image,
		   struct record *record, struct error *err);

/* A run's paths stay as its caller spelt them until they are open. This makes them absolute. */
void settings_make_paths_absolute(struct record *record);

/* Makes the record that results from CHANGES, and leaves OLD as it is. */
int settings_update(const struct record *old, const struct vmm_config *changes,
		    struct record *record, struct error *err);

/* Makes the record of a fork. SPEC already has the parent's defaults for commands. */
int settings_inherit(const struct record *parent, const struct sandbox_spec *spec,
		     struct record *record, struct error *err);

/* Returns the time at which this TTL ends if it starts now, or 0 for no TTL. */
uint64_t settings_expiry(uint64_t ttl_ms);
