/* A raw file, perhaps under copy-on-write layers, that serves many requests at once. */
#pragma once

#include "io.h"
#include "layer.h"
#include "virtqueue.h"

#define DISK_SECTOR UINT64_C(512)

struct disk_files {
	int image;
	int layer;	/* or -1, to write in place */
	bool read_only; /* the image's descriptor must be read-only too */
	bool scratch;	/* the disk is discarded after the run, so a flush does nothing */
	uint64_t size;	/* with a layer, the disk may be larger than its image */
	unsigned frozen_count;
	int frozen[LAYER_MAX_FROZEN]; /* between the image and the layer, the lowest first */
};

struct disk {
	struct io *io;
	struct disk_files files;
	uint64_t image_bytes;
	uint64_t size; /* rounded up */
	struct layer layer;
	unsigned frozen_count;
	struct layer frozen[LAYER_MAX_FROZEN];

	/* Requests that change the disk start in order, and some must run alone. */
	STAILQ_HEAD(, disk_request) waiting;
	unsigned changing;
	bool exclusive;
	uint8_t *block; /* for the request that runs alone */
	const uint8_t *zeros;
};

enum disk_action {
	DISK_READ,
	DISK_WRITE,
	DISK_FLUSH,
	DISK_DISCARD, /* a hint: the range may or may not read as zero afterwards */
	DISK_ZERO,
};

struct disk_request {
	enum disk_action action;
	uint64_t offset, size; /* within the disk */
	bool may_unmap;
	const struct scatter *data;
	size_t data_offset;
	/* ERROR is 0 or an error number. This may be called before disk_submit() returns. */
	void (*done)(struct disk_request *request, int error);

	struct disk *disk;
	uint64_t progress;
	STAILQ_ENTRY(disk_request) link;
	struct io_op op;
	struct iovec iov[VIRTQ_MAX_SEGMENTS];
};

int disk_open(struct disk *disk, struct io *io, const struct disk_files *files, struct error *err);

void disk_submit(struct disk *disk, struct disk_request *request);

/*
 * These two are for a layered disk that has been flushed and has no request in flight. They take
 * over FD.
 *
 * disk_push_layer() freezes the top layer, and goes on in FD, which is an empty layer.
 * disk_merge_layers() replaces all frozen layers but the lowest KEPT with FD, which holds the same
 * blocks.
 */
void disk_push_layer(struct disk *disk, int fd);
void disk_merge_layers(struct disk *disk, unsigned kept, int fd);
