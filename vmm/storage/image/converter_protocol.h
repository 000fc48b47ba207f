/*
 * The messages between vmm-image and the jailed vmm-convert. The converter can open nothing, so it
 * sends a blob request for each file that it needs. The reply is one byte, with the file attached
 * if there is one. A notice, which has no reply, names a layer that it will request from a
 * registry, so that the download can begin. It requests those layers in the order of their notices.
 */
#pragma once

#include "jail.h"

#define CONVERTER_MAX_JSON_BYTES (4 * MIB)
#define CONVERTER_MAX_BLOBS 300 /* a few more than an image may have layers */

enum converter_input {
	INPUT_FILE, /* an archive or a disk, passed with the parameters */
	INPUT_DIRECTORY,
	INPUT_REGISTRY,
};

enum converter_fd {
	CONVERTER_FD_DISKS,	   /* two empty files, of which one becomes the image */
	CONVERTER_FD_SETTINGS = 2, /* gets the settings, as a struct image */
	CONVERTER_FD_SOURCE,
	CONVERTER_FD_LAYER, /* what a guest has written over the source */
	CONVERTER_FD_COUNT,
};

struct converter_params {
	enum converter_input input;
	uint64_t limit_bytes, layer_bytes;
	/* Which of several images to take. From a registry, the digest of a manifest. */
	char wanted[512];
	bool must_match; /* `wanted` must match even if there is only one image */
	uint64_t manifest_bytes;
};

enum blob_request {
	BLOB_REQUEST_FILE,     /* by its path in the directory */
	BLOB_REQUEST_TREE,     /* all of the directory, as a tar archive */
	BLOB_REQUEST_MANIFEST, /* by its digest */
	BLOB_REQUEST_BLOB,
};

struct converter_message {
	enum {
		CONVERTER_BLOB_REQUEST, /* the name is in err.text */
		CONVERTER_BLOB_NOTICE,
		CONVERTER_DONE,
	} kind;
	enum blob_request wanted;
	uint64_t size; /* the size that its descriptor claims for the blob */
	uint32_t disk; /* which of the two disks is the image */
	struct error err;
};
