/* Runs the jailed converter, and believes as little of it as can be. */
#pragma once

#include "converter_protocol.h"
#include "image.h"
#include "vmm.h"

/* Sets *FD to the file that the converter requests, or leaves it at -1 if there is none. */
typedef int conversion_open_blob_fn(void *context, const struct converter_message *request, int *fd,
				    struct error *err);

/* Hears of a file that the converter will request. */
typedef int conversion_expect_blob_fn(void *context, const struct converter_message *notice,
				      struct error *err);

struct conversion {
	struct converter_params params;
	bool is_strict;
	int source, layer;			/* or -1 */
	conversion_open_blob_fn *open_blob;	/* or NULL */
	conversion_expect_blob_fn *expect_blob; /* or NULL */
	void *context;

	/* What has come of it. */
	int disk;	    /* a draft */
	struct image found; /* only its settings mean anything; it is never freed */
};

int conversion_prepare(struct conversion *conversion, enum converter_input input,
		       const struct vmm_image_options *options, struct error *err);

int conversion_run(struct conversion *conversion, struct error *err);
