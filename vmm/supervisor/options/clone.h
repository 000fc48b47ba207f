/* The record of a new sandbox that starts from a checkpoint: a snapshot's, a fork's or a
 * migration's. */
#pragma once

#include "origin.h"

static inline bool clone_is_asked_for(const struct sandbox_spec *spec)
{
	return spec->config.from || spec->checkpoint_directory >= 0;
}

/* In place of origin_apply() and settings_draft(). */
int clone_draft(struct origin *origin, struct sandbox_spec *spec, struct record *record,
		struct error *err);
