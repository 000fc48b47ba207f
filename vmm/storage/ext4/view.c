#include "view.h"

#include <string.h>
#include <unistd.h>

#include "fd.h"

/* A part of the disk that is all in one file. */
struct piece {
	int fd;
	uint64_t offset, size;
};

int view_add_layer(struct view *view, int fd, struct error *err)
{
	if (view->layer_count == VIEW_MAX_LAYERS)
		return fail(err, "the disk has too many layers");
	struct layer *layer = &view->layers[view->layer_count++];
	layer->fd = fd;
	return layer_reserve(layer, view->size, err) < 0 ? -1 : layer_load(layer, view->image, err);
}

static struct piece locate(const struct view *view, uint64_t offset, uint64_t size)
{
	for (unsigned i = view->layer_count; i--;) {
		const struct layer *layer = &view->layers[i];

		size = layer_run(layer, offset, size);
		if (layer_has(layer, offset))
			return (struct piece){ layer->fd, layer->data_offset + offset, size };
	}
	return (struct piece){ view->image, offset, size };
}

/* What is past the end of a file reads as zeros. */
static int read_stored(const struct view *view, uint64_t offset, char *data, size_t size)
{
	errno = ENXIO;
	if (!range_fits(offset, size, view->size))
		return -1;
	for (size_t done = 0; done < size;) {
		struct piece piece = locate(view, offset + done, size - done);
		ssize_t count = fd_read_at(piece.fd, data + done, piece.size, piece.offset);

		if (count < 0)
			return -1;
		memset(data + done + count, 0, piece.size - (size_t)count);
		done += piece.size;
	}
	return 0;
}

/* Returns the index of the first copy that ends after OFFSET. */
static size_t find_copy(const struct view *view, uint64_t offset)
{
	size_t low = 0, high = view->copy_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (view->copies[middle].to + view->copy_bytes <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int view_read(const struct view *view, uint64_t offset, void *data, size_t size)
{
	if (read_stored(view, offset, data, size) < 0)
		return -1;
	for (size_t i = find_copy(view, offset);
	     i < view->copy_count && view->copies[i].to < offset + size; i++) {
		const struct view_copy *copy = &view->copies[i];
		uint64_t skipped = MAX(offset, copy->to) - copy->to;
		size_t wanted = MIN(view->copy_bytes, offset + size - copy->to) - skipped;
		char *out = (char *)data + (copy->to + skipped - offset);

		if (read_stored(view, copy->from + skipped, out, wanted) < 0)
			return -1;
		if (copy->first_word && skipped < sizeof(copy->first_word))
			memcpy(out, (const char *)&copy->first_word + skipped,
			       MIN(wanted, sizeof(copy->first_word) - skipped));
	}
	return 0;
}

bool view_is_hole(const struct view *view, uint64_t offset, uint64_t size)
{
	size_t copy = find_copy(view, offset);

	if (copy < view->copy_count && view->copies[copy].to < offset + size)
		return false;
	for (uint64_t done = 0; done < size;) {
		struct piece piece = locate(view, offset + done, size - done);
		off_t data = lseek(piece.fd, (off_t)piece.offset, SEEK_DATA);

		if (data < 0 ? errno != ENXIO : (uint64_t)data < piece.offset + piece.size)
			return false;
		done += piece.size;
	}
	return true;
}
