/* Runs the jailed converter, and believes as little of it as can be. */
#pragma once

#include "converter_protocol.h"
#include "image.h"
#include "vmm.h"

/* Sets *FD to the file that the converter wishes for, or leaves it at -1 if there is none. */
typedef int conversion_grant_fn(void *context, const struct converter_report *wish, int *fd,
				struct error *err);

struct conversion {
	struct converter_order order;
	bool is_strict;
	int source, layer;	    /* or -1 */
	conversion_grant_fn *grant; /* or NULL */
	void *context;

	/* What has come of it. */
	int disk;	    /* a draft */
	struct image found; /* only its settings mean anything; it is never freed */
};

int conversion_prepare(struct conversion *conversion, enum converter_input input,
		       const struct vmm_image_options *options, struct error *err);

int conversion_run(struct conversion *conversion, struct error *err);
