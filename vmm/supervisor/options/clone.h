/* Makes the record of a sandbox that starts from a snapshot, a fork or a migration. */
#pragma once

#include "origin.h"

static inline bool clone_is_asked_for(const struct sandbox_spec *spec)
{
	return spec->config.from || spec->checkpoint_directory >= 0;
}

/* For such a sandbox, this takes the place of origin_apply() and settings_draft(). */
int clone_draft(struct origin *origin, struct sandbox_spec *spec, struct record *record,
		struct error *err);
