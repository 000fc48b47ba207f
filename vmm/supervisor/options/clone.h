/* The record of a new sandbox that starts from a checkpoint: a snapshot's, a fork's or a
 * migration's. */
#pragma once

#include "origin.h"

static inline bool clone_is_asked_for(const struct request *request)
{
	return request->config.from || request->kind == ORDER_FORK || request->kind == ORDER_ARRIVE;
}

/* In place of origin_apply() and settings_draft(). */
int clone_draft(struct origin *origin, struct request *request, struct record *record,
		struct error *err);
