/* Makes an image from an archive, a disk or a directory. */
#pragma once

#include "image_protocol.h"

/* Imports the file or directory that has come with the request. */
int import_source(const struct image_import_request *request, struct error *err);
