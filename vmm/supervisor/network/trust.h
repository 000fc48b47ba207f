/* The authorities that this host trusts. Each function adds only certificates to OUT. */
#pragma once

#include "error.h"

void trust_copy(const char *pem, size_t size, FILE *out);

/* Adds the distribution's certificates. */
void trust_add_roots(FILE *out);

/* Adds those that an administrator installed or VARIABLES name. Fails if a named file has none. */
int trust_add_extras(const char *const *variables, FILE *out, struct error *err);
