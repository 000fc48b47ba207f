#include "excerpt.h"

#include <string.h>

#include "text.h"

bool excerpt_open(struct excerpt *excerpt, size_t limit)
{
	size_t half = (limit + 1) / 2;

	*excerpt = (struct excerpt){ .start = { .data = malloc(half), .capacity = half },
				     .end = { .data = malloc(half), .capacity = half } };
	return excerpt->start.data && excerpt->end.data;
}

void excerpt_close(struct excerpt *excerpt)
{
	free(excerpt->start.data);
	free(excerpt->end.data);
}

void excerpt_add(struct excerpt *excerpt, const char *data, size_t size)
{
	struct ring *end = &excerpt->end;
	size_t first = MIN(size, ring_free_bytes(&excerpt->start)),
	       last = MIN(size - first, end->capacity);

	excerpt->total += size;
	ring_push(&excerpt->start, data, first);
	ring_drop(end, last - MIN(last, ring_free_bytes(end)));
	ring_push(end, data + size - last, last);
}

static size_t copy_out(const struct ring *ring, char *to)
{
	struct iovec span[2];

	for (unsigned i = 0, count = ring->used ? ring_span(ring, 0, ring->used, span) : 0;
	     i < count; i++)
		to = mempcpy(to, span[i].iov_base, span[i].iov_len);
	return ring->used;
}

void excerpt_write(const struct excerpt *excerpt, const char *advice, FILE *out)
{
	size_t size = excerpt->start.used + excerpt->end.used;
	AUTO_FREE char *text = size ? malloc(size) : NULL;

	if (!text)
		return;
	size_t first = copy_out(&excerpt->start, text), cut = excerpt->total > size ? first : size;
	copy_out(&excerpt->end, text + first);
	text_write_escaped(out, text, cut, EXCERPT_KEPT);
	if (cut < size)
		fprintf(out, "\n[... %lu of %lu bytes are cut here; %s ...]\n",
			excerpt->total - size, excerpt->total, advice);
	text_write_escaped(out, text + cut, size - cut, EXCERPT_KEPT);
	if (text[size - 1] != '\n')
		fputc('\n', out);
}
