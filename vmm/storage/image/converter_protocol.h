/*
 * The messages between vmm-image and the jailed vmm-convert, which asks for each file that it
 * needs. The answer to a wish is one byte, with the file unless there is none.
 */
#pragma once

#include "jail.h"

#define CONVERTER_MAX_JSON_BYTES (4 * MIB)

enum converter_input {
	INPUT_FILE, /* an archive or a disk, which comes with the order */
	INPUT_DIRECTORY,
	INPUT_REGISTRY,
};

enum converter_fd {
	CONVERTER_FD_DISKS, /* two empty files, of which one becomes the image */
	CONVERTER_FD_SETTINGS =
		2, /* gets a struct image that has only those, as fields.h writes it */
	CONVERTER_FD_SOURCE,
	CONVERTER_FD_LAYER, /* what a guest has written over the source */
	CONVERTER_FD_COUNT,
};

struct converter_order {
	enum converter_input input;
	uint64_t limit_bytes, layer_bytes;
	/* Which of several images to take. From a registry, the digest of a manifest. */
	char wanted[512];
	bool insists; /* on that, even if there is only one */
	uint64_t manifest_bytes;
};

enum converter_wish {
	WISH_FILE,     /* by its path in the directory */
	WISH_TREE,     /* all of the directory, as a tar archive */
	WISH_MANIFEST, /* by its digest */
	WISH_BLOB,
};

struct converter_report {
	enum {
		CONVERTER_WISH, /* with the name in err.text */
		CONVERTER_DONE,
	} kind;
	enum converter_wish wish;
	uint64_t size; /* that the manifest or blob is said to have */
	uint32_t disk; /* which is the image */
	struct error err;
};
