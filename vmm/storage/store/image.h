/*
 * The image store, which is one directory:
 *
 *   HEX.ext4    a disk, named for the digest of what it holds. It is never written again
 *   NAME.image  a struct image, as fields.h writes it; each '/' of the name is a '+'
 *   .ID         a draft, which is garbage unless its maker holds an flock() on it
 *
 * A disk stays for as long as an image, a sandbox or a snapshot names it. Whoever changes the store
 * holds the directory's exclusive flock(). A new sandbox holds the shared one from when it reads an
 * image until it has a record. No lock is held for long.
 */
#pragma once

#include "fields.h"
#include "home.h"

#define IMAGE_FORMAT 1
#define IMAGE_SUFFIX ".image"
#define IMAGE_DISK_SUFFIX ".ext4"
#define IMAGE_DIGEST_DIGITS 64
#define IMAGE_MAX_BYTES (8 * MIB)

/* The kernels that vmm can be built with. An image may choose one, but never a file. */
#define KERNEL_STRIPPED "stripped"
#define KERNEL_FULL "full"

/* How an image is to be run. */
struct image_settings {
	const char *const *entrypoint, *const *arguments, *const *environment;
	const char *directory, *user, *kernel;
	uint64_t init;
};

struct image {
	uint64_t format;
	const char *name;   /* as it was given */
	const char *digest; /* the digest of the disk and the settings together */
	const char *disk;   /* the HEX in the name of its disk */
	uint64_t created_at_ms;
	const char *source;
	const char *manifest;			     /* the manifest's digest, if it was pulled */
	const char *definition, *base, *base_digest; /* if it was built */
	struct image_settings settings;

	char *text; /* not stored; the strings point into it */
};

#define AUTO_FREE_IMAGE __attribute__((cleanup(image_free)))

extern const struct field image_fields[];

/* Whether KERNEL, which may be NULL, is one of those names. */
bool image_names_kernel(const char *kernel);

int image_check_settings(const struct image_settings *settings, struct error *err);

/* Opens the image store and takes LOCK_SH or LOCK_EX, until the descriptor is closed. */
int image_lock_store(int operation, struct error *err);

int image_name_file(const char *name, char file[NAME_MAX + 1], struct error *err);

/* A missing image is VMM_ERROR_NOT_FOUND. image_free() must follow, even on failure. */
int image_read_file(int store, const char *file, struct image *image, struct error *err);
int image_read(int store, const char *name, struct image *image, struct error *err);

void image_free(struct image *image);

/* Opens a disk for reading. */
int image_open_disk(const char *disk, struct error *err);
