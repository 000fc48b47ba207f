/* The requests that vmm-image serves. Each makes the image NAME. request.h says how they travel. */
#pragma once

#include "config.h"
#include "request.h"

extern const struct request_type *const image_request_types[];

struct image_import_request {
	const char *name;
	struct vmm_image_options options;
	const char *path; /* Of the source, for messages and the image's record. */
	const char *tag;  /* Chooses among the images in the source, or is NULL. */
	struct {
		int source;
	} fds;
};

struct image_pull_request {
	const char *name;
	struct vmm_image_options options;
};

struct image_build_request {
	const char *name;
	struct vmm_image_options options;
	const char *path;	  /* Of the definition. */
	struct vmm_config config; /* Of the sandbox in which the steps run, without an image. */
	struct {
		int definition;
	} fds;
};

extern const struct request_type image_import_request_type, image_pull_request_type,
	image_build_request_type;
