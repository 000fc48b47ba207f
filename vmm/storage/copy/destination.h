/* What the checker needs to know of the user's directories, which its jail does not let it see. */
#pragma once

#include "staging_protocol.h"

/* Fills in the top's name and all that follows it in CONFIG. IGNORED is as below. */
int destination_describe(const struct archive_place *place, const char *ignored,
			 struct checker_config *config, struct error *err);

/*
 * Whether DIRECTORY has an entry, other than IGNORED, that the entries of STAGED will not replace.
 * STAGED may be -1. A directory that cannot be listed may hold anything.
 */
bool destination_holds_more(int directory, int staged, const char *ignored);

/* Whether the config of a Git repository asks for SHA-256. */
bool destination_has_sha256(int repository);

/* Git cannot read a repository with SHA-256 or reftables unless its config says so. */
int destination_stage_git_config(int staged, uint64_t format);
