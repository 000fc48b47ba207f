/* Unpacks a tar archive, which may be compressed, into a root. */
#pragma once

#include "blob.h"
#include "root.h"

/* For an OCI layer, which may have whiteouts. DIGEST is that of the decompressed archive. */
int tar_add_layer(struct root *root, struct blob *blob, const char *digest, struct error *err);

/* For any other archive. */
int tar_add(struct root *root, struct blob *blob, struct error *err);
