/* A new layer while it is being written. No monitor has it open for writing. */
#pragma once

#include "blocks.h"
#include "chain.h"

/* What a chain of layers stands for: a root's disk or a guest's memory. */
struct backing {
	int directory;
	int parent; /* The image, or -1 for memory. */
	uint64_t size;
};

struct draft {
	struct sink sink;
	struct chain_link link;
	struct layer layer;
	uint64_t size;
	uint64_t unchecked_bytes; /* This much may be written before free space is checked again. */
	bool is_over_zeros; /* Nothing lies below it, so it need not record blocks of zeros. */
};

/* DRAFT must be closed, even on failure. Its file is left for a sweep. */
int draft_open(struct draft *draft, const struct backing *backing, bool is_lowest,
	       struct error *err);

/* The two halves of that: the first makes an empty file, and the second makes it a layer. */
int draft_create(struct draft *draft, int directory, struct error *err);
int draft_format(struct draft *draft, const struct backing *backing, bool is_lowest,
		 struct error *err);

/* For a process that writes a layer which another has formatted. */
int draft_attach(struct draft *draft, int fd, uint64_t data_offset, uint64_t size,
		 struct error *err);

/* Writes all of DATA to a file in the state directory. */
int draft_write_at(int fd, const void *data, size_t size, uint64_t offset, struct error *err);

/* Writes the map. */
int draft_finish(struct draft *draft, struct error *err);

/* Writes the map, syncs the file and fills in the link. */
int draft_seal(struct draft *draft, struct error *err);

void draft_close(struct draft *draft);

#define AUTO_CLOSE_DRAFT __attribute__((cleanup(draft_close)))
#define DRAFT_NONE ((struct draft){ .layer.fd = -1 })

/* For a layer that has no writer but us: syncs it and fills in its link. */
int draft_seal_file(int fd, struct chain_link *link, struct error *err);
