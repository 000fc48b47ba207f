/* Keeps the start and the end of a stream of any length, to show them to the model as text. */
#pragma once

#include "ring.h"

#define EXCERPT_KEPT "\n\r\t" /* other control characters, and what is not UTF-8, become \xNN */

struct excerpt {
	uint64_t total;
	struct ring start, end;
};

#define AUTO_CLOSE_EXCERPT __attribute__((cleanup(excerpt_close)))

/* It keeps LIMIT bytes in all. Close it even if this fails. */
bool excerpt_open(struct excerpt *excerpt, size_t limit);
void excerpt_close(struct excerpt *excerpt);

void excerpt_add(struct excerpt *excerpt, const char *data, size_t size);

/* Writes the text and a final newline. A note that ends with ADVICE replaces what was left out. */
void excerpt_write(const struct excerpt *excerpt, const char *advice, FILE *out);
