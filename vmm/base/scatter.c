#include "scatter.h"

#include <string.h>

struct walk {
	const struct iovec *next, *end;
	size_t skip, left;
};

static struct walk walk_start(const struct scatter *scatter, size_t offset, size_t size)
{
	return (struct walk){ scatter->pieces, scatter->pieces + scatter->count, offset, size };
}

static bool walk_next(struct walk *walk, struct iovec *piece)
{
	while (walk->next < walk->end && walk->skip >= walk->next->iov_len)
		walk->skip -= walk->next++->iov_len;
	if (walk->next == walk->end || !walk->left)
		return false;
	piece->iov_base = (uint8_t *)walk->next->iov_base + walk->skip;
	piece->iov_len = MIN(walk->next->iov_len - walk->skip, walk->left);
	walk->skip += piece->iov_len;
	walk->left -= piece->iov_len;
	return true;
}

size_t scatter_read(const struct scatter *from, size_t offset, void *to, size_t size)
{
	struct walk walk = walk_start(from, offset, size);
	size_t done = 0;

	for (struct iovec piece; walk_next(&walk, &piece); done += piece.iov_len)
		memcpy((uint8_t *)to + done, piece.iov_base, piece.iov_len);
	return done;
}

size_t scatter_write(const struct scatter *to, size_t offset, const void *from, size_t size)
{
	struct walk walk = walk_start(to, offset, size);
	size_t done = 0;

	for (struct iovec piece; walk_next(&walk, &piece); done += piece.iov_len)
		memcpy(piece.iov_base, (const uint8_t *)from + done, piece.iov_len);
	return done;
}

size_t scatter_zero(const struct scatter *to, size_t offset, size_t size)
{
	struct walk walk = walk_start(to, offset, size);
	size_t done = 0;

	for (struct iovec piece; walk_next(&walk, &piece); done += piece.iov_len)
		memset(piece.iov_base, 0, piece.iov_len);
	return done;
}

unsigned scatter_slice(const struct scatter *whole, size_t offset, size_t size, struct iovec *slice)
{
	struct walk walk = walk_start(whole, offset, size);
	unsigned count = 0;

	while (walk_next(&walk, &slice[count]))
		count++;
	return count;
}
