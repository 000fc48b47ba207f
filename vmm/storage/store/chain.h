/*
 * A chain is a list of frozen layers (vmm/storage/layer/layer.h), the lowest first. As text, it is
 * "FILE:BYTES:CHECKSUM" for each, with spaces between.
 *
 * Each sandbox and snapshot has a hard link of its own to every layer that it needs. So removing
 * one cannot harm another, and the file system frees a layer with its last user.
 */
#pragma once

#include "error.h"

#define CHAIN_MAX 9 /* one more than a monitor takes */
#define CHAIN_FILE_BYTES 32
#define CHAIN_TEXT_BYTES ((size_t)CHAIN_MAX * (CHAIN_FILE_BYTES + 42))

struct chain_link {
	char file[CHAIN_FILE_BYTES];
	/* Both are 0 until the layer is sealed: known to have no writer, and synced. */
	uint64_t bytes, checksum;
};

struct chain {
	unsigned count;
	struct chain_link links[CHAIN_MAX];
};

#define FOR_EACH_LINK(link, chain)                                   \
	for (__typeof__ (&(chain)->links[0])(link) = (chain)->links; \
	     (link) < (chain)->links + (chain)->count; (link)++)

/* TEXT may be NULL. One more link always fits in the result. */
int chain_parse(const char *text, struct chain *chain, struct error *err);

/* Returns TEXT, or NULL for a chain that is empty. */
const char *chain_format(const struct chain *chain, char text[CHAIN_TEXT_BYTES]);

void chain_name_file(char file[CHAIN_FILE_BYTES]);

/* Opens a layer for reading. A sealed layer must still have its recorded size. */
int chain_open(int directory, const struct chain_link *link, struct error *err);

int chain_share(const char *text, int from, int to, struct error *err);

/* Removes every layer in DIRECTORY that is named in none of the texts, which end with NULL. */
void chain_sweep(int directory, const char *const *texts);
