/* The frozen layers of a chain, read as one. */
#pragma once

#include "draft.h"

/* Gives SINK every block that any of the layers has. */
int stack_pour(const struct medium *medium, const struct chain *chain, struct sink *sink,
	       struct error *err);

int stack_verify(const struct medium *medium, const struct chain *chain, struct error *err);

/* Seals every layer. From the first that may still have a writer, they are replaced by a copy. */
int stack_seal(const struct medium *medium, struct chain *chain, struct error *err);

/* Merges the upper layers if there are more than MOST, or memory would need too many mappings. */
int stack_shorten(const struct medium *medium, struct chain *chain, unsigned most,
		  struct error *err);
