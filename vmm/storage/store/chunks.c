#include "chunks.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

/* xxHash is compiled in, so that no program has to load another library. */
#define XXH_INLINE_ALL
#define XXH_NO_STREAM
#include <xxhash.h>

#include "clock.h"
#include "scatter.h"

struct opening {
	char magic[8];
	uint64_t format;
};

uint64_t chunks_checksum(const void *data, size_t size, uint64_t seed)
{
	return XXH64(data, size, seed);
}

static size_t count_bytes(const struct chunk *chunk)
{
	return chunk->kind == CHUNK_MEMORY_ZEROS || chunk->kind == CHUNK_DISK_ZEROS ? 0
										    : chunk->size;
}

static uint64_t sum_up(const struct chunk *chunk, const void *data, uint64_t before)
{
	return chunks_checksum(data ?: "", count_bytes(chunk),
			       chunks_checksum(chunk, offsetof(struct chunk, checksum), before));
}

static bool await(const struct chunks *chunks, short event)
{
	struct pollfd wanted = { .fd = chunks->fd, .events = event };

	errno = ETIMEDOUT;
	return TEMP_FAILURE_RETRY(
		       poll(&wanted, 1, chunks->timeout_ms ? (int)chunks->timeout_ms : -1)) > 0;
}

int chunks_write(struct chunks *chunks, enum chunk_kind kind, uint64_t offset, const void *data,
		 size_t size, struct error *err)
{
	static const struct opening opening = { CHUNKS_MAGIC, CHUNKS_FORMAT };
	struct chunk chunk = { kind, (uint32_t)size, offset, 0 };
	struct iovec pieces[] = { { (void *)&opening, chunks->has_begun ? 0 : sizeof(opening) },
				  { &chunk, sizeof(chunk) },
				  { (void *)data, count_bytes(&chunk) } },
		     rest[ARRAY_LEN(pieces)];
	const struct scatter all = { pieces, ARRAY_LEN(pieces),
				     pieces[0].iov_len + sizeof(chunk) + count_bytes(&chunk) };

	chunk.checksum = sum_up(&chunk, data, chunks->last.checksum);
	chunks->last = chunk;
	chunks->has_begun = true;
	for (size_t done = 0; done < all.size;) {
		ssize_t count =
			writev(chunks->fd, rest, (int)scatter_slice(&all, done, all.size, rest));

		if (count < 0 && errno != EINTR && (errno != EAGAIN || !await(chunks, POLLOUT)))
			return fail_errno(err, "cannot be written");
		done += (size_t)MAX(count, 0);
	}
	return 0;
}

int chunks_read_raw(const struct chunks *chunks, void *data, size_t size, struct error *err)
{
	for (size_t done = 0; done < size;) {
		if (chunks->timeout_ms && !await(chunks, POLLIN))
			return fail(err, "has been silent for %lu s",
				    chunks->timeout_ms / MS_PER_S);
		ssize_t count = read(chunks->fd, (char *)data + done, size - done);
		if (count == 0 || (count < 0 && errno == ECONNRESET))
			return fail(err, "is truncated");
		if (count < 0 && errno != EINTR && (errno != EAGAIN || !await(chunks, POLLIN)))
			return fail_errno(err, "cannot be read");
		done += (size_t)MAX(count, 0);
	}
	return 0;
}

static int read_opening(const struct chunks *chunks, struct error *err)
{
	struct opening opening;

	if (chunks_read_raw(chunks, opening.magic, sizeof(opening.magic), err) < 0)
		return -1;
	if (memcmp(opening.magic, CHUNKS_MAGIC, sizeof(opening.magic)) != 0)
		return fail(err, "is not what vmm writes: it starts with '%.8s'", opening.magic);
	if (chunks_read_raw(chunks, &opening.format, sizeof(opening.format), err) < 0)
		return -1;
	return opening.format == CHUNKS_FORMAT
		       ? 0
		       : fail(err, "has format %lu, and this vmm reads format %d; use a newer vmm",
			      opening.format, CHUNKS_FORMAT);
}

int chunks_read(struct chunks *chunks, struct error *err)
{
	struct chunk chunk;

	if ((!chunks->has_begun && read_opening(chunks, err) < 0) ||
	    chunks_read_raw(chunks, &chunk, sizeof(chunk), err) < 0)
		return -1;
	chunks->has_begun = true;
	if (chunk.kind > CHUNK_ERROR ||
	    chunk.size > (chunk.kind == CHUNK_MANIFEST ? CHUNKS_MAX_MANIFEST_BYTES
			  : chunk.kind == CHUNK_TASKS  ? CHUNKS_MAX_TASKS_BYTES
						       : CHUNKS_DATA_BYTES))
		return fail(err, "is damaged: it has a chunk of kind %u and %u bytes", chunk.kind,
			    chunk.size);
	char *data = realloc(chunks->data, count_bytes(&chunk) + 1);
	if (!data)
		return fail_errno(err, "cannot be read");
	chunks->data = data;
	data[count_bytes(&chunk)] = '\0';
	if (chunks_read_raw(chunks, data, count_bytes(&chunk), err) < 0)
		return -1;
	if (chunk.checksum != sum_up(&chunk, data, chunks->last.checksum))
		return fail(err, "is damaged: a checksum is wrong");
	chunks->last = chunk;
	return (int)chunk.kind;
}

void chunks_free(struct chunks *chunks)
{
	free(chunks->data);
	chunks->data = NULL;
}
