/*
 * Decides what of a staged tree may be merged into its destination, given what is there. It has the
 * parent remove and name the rest: conflicts, Git's control files, and links that lead out.
 */
#pragma once

#include "staging_protocol.h"

/* Fails if the top itself cannot come out, and then nothing may be merged. */
int check_staged_tree(const struct checker_config *config, int staging,
		      struct inventory_summary *summary, struct error *err);
