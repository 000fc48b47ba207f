#include "base64.h"

#include <openssl/evp.h>

void base64_encode(struct buffer *out, const char *data, size_t size)
{
	char *room = buffer_reserve(out, (size / BASE64_GROUP_BYTES + 1) * 4 + 1);

	out->size += (size_t)EVP_EncodeBlock((uint8_t *)room, (const uint8_t *)data, (int)size);
}

void base64_encode_within(struct buffer *out, const char *data, size_t size, size_t shift)
{
	size_t first = (shift * 8 + 5) / 6, end = (shift + size) * 8 / 6;
	AUTO_FREE_BUFFER struct buffer shifted = { 0 }, letters = { 0 };

	buffer_push(&shifted, "\0\0", shift);
	buffer_push(&shifted, data, size);
	base64_encode(&letters, shifted.data, shifted.size);
	buffer_push(out, letters.data + first, MAX(end, first) - first);
}
