/* Puts what a tar archive holds into a root. It may be compressed. */
#pragma once

#include "blob.h"
#include "root.h"

/* For an OCI layer, which has whiteouts and a digest that it must have once it is decompressed. */
int tar_add_layer(struct root *root, struct blob *blob, const char *digest, struct error *err);

/* For any other. */
int tar_add(struct root *root, struct blob *blob, struct error *err);
