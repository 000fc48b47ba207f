/* The names of images, which are Docker's: [REGISTRY/]REPOSITORY[:TAG][@DIGEST]. */
#pragma once

#include "error.h"

#define REFERENCE_MAX 240
#define REFERENCE_HUB "docker.io"

struct reference {
	char registry[REFERENCE_MAX + 1]; /* empty for the default one */
	char repository[REFERENCE_MAX + 1];
	char tag[REFERENCE_MAX + 1], digest[REFERENCE_MAX + 1]; /* either may be empty */
	/* The canonical name, which has no default registry, "library/" or ":latest". */
	char shortest[REFERENCE_MAX + 1];
};

int reference_parse(const char *text, struct reference *reference, struct error *err);

bool reference_is_same(const char *one, const char *other);
