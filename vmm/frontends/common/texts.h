/* A growing, NULL-terminated list of strings, as vmm.h takes them. It starts as zero. */
#pragma once

#include "error.h"

struct texts {
	size_t count;
	const char **items; /* NULL while there are none */
};

#define AUTO_FREE_TEXTS __attribute__((cleanup(texts_free)))

PRINTF_LIKE(3) int texts_add(struct texts *texts, struct error *err, const char *format, ...);

/* LIST may be NULL. */
int texts_add_all(struct texts *texts, const char *const *list, struct error *err);

void texts_free(struct texts *texts);
