/* Reads, verifies, seals and merges the frozen layers of a chain. */
#pragma once

#include "draft.h"

/* Gives SINK every block that any of the layers has. */
int layers_copy(const struct backing *backing, const struct chain *chain, struct sink *sink,
		struct error *err);

/*
 * For memory. Returns a sink that passes to DRAFT only the pages that differ from the chain's, or
 * NULL. A process has only one such sink.
 */
struct sink *layers_drop_unchanged(const struct backing *backing, const struct chain *chain,
				   struct draft *draft, struct error *err);

int layers_verify(const struct backing *backing, const struct chain *chain, struct error *err);

/*
 * Syncs and checksums every layer. The first that may still have a writer, and all above it, are
 * replaced by a copy.
 */
int layers_seal(const struct backing *backing, struct chain *chain, struct error *err);

/* Merges the upper layers if there are more than MOST, or memory would need too many mappings. */
int layers_shorten(const struct backing *backing, struct chain *chain, unsigned most,
		   struct error *err);
