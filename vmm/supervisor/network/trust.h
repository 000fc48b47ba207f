/* The authorities that this host trusts. Each function adds only certificates to OUT. */
#pragma once

#include "error.h"

void trust_copy(const char *pem, size_t size, FILE *out);

/* Those of the distribution. */
void trust_add_roots(FILE *out);

/* Those that an administrator has added, or that VARIABLES name. Fails if a file has none. */
int trust_add_extras(const char *const *variables, FILE *out, struct error *err);
