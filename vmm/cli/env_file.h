/* A file of variables, in the format of Docker's --env-file. */
#pragma once

#include "error.h"

/* Adds each "NAME=VALUE" or bare "NAME" to a list, as text_list_append() does. */
int env_file_read(const char *path, const char *const **variables, struct error *err);
