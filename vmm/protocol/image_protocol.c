#include "image_protocol.h"

/* clang-format off */
#define IMAGE_FIELDS(owner) \
	FIELD_AS(owner, name, "config.image"), \
	FIELD_AS(owner, options.limit_bytes, "image.limit_bytes"), \
	FIELD_AS(owner, options.jail, "image.jail"), \
	FIELD_AS(owner, options.if_older_than_ms, "image.if_older_than_ms"), \
	FIELD_AS(owner, options.stall_timeout_ms, "image.stall_timeout_ms"), \
	FIELD_AS(owner, options.pull_base, "image.pull_base"), \
	FIELD_AS(owner, options.timeout_ms, "image.timeout_ms"), \
	FIELD_AS(owner, options.is_root, "image.is_root")

REQUEST_TYPE_WITH_FDS(image_import_request, 20,
	IMAGE_FIELDS(image_import_request),
	FIELD_AS(image_import_request, path, "source"),
	FIELD(image_import_request, tag));
REQUEST_TYPE(image_pull_request, 21,
	IMAGE_FIELDS(image_pull_request));
REQUEST_TYPE_WITH_FDS(image_build_request, 22,
	IMAGE_FIELDS(image_build_request),
	FIELD_AS(image_build_request, path, "source"),
	CONFIG_FIELDS(image_build_request));

const struct request_type *const image_request_types[] = {
	&image_import_request_type,
	&image_pull_request_type,
	&image_build_request_type,
	NULL
};
/* clang-format on */
