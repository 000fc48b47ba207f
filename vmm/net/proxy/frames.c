#include "frames.h"

/* In a frame's second byte. */
#define HAS_KEY 0x80
#define LENGTH 0x7f
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

static size_t count_length_bytes(uint8_t second)
{
	uint8_t length = second & LENGTH;

	return length == LENGTH_IN_8_BYTES ? 8 : length == LENGTH_IN_2_BYTES ? 2 : 0;
}

static bool has_header(const struct frame_reader *reader)
{
	uint8_t second = reader->header[1];

	return reader->header_size ==
	       2 + count_length_bytes(second) + (second & HAS_KEY ? FRAME_KEY_BYTES : 0);
}

static const char *take(struct iovec *input, size_t size)
{
	char *data = input->iov_base;

	*input = (struct iovec){ data + size, input->iov_len - size };
	return data;
}

bool frames_read(struct frame_reader *reader, struct iovec *input, struct frame_part *part)
{
	const uint8_t *header = reader->header;

	while (!has_header(reader) && input->iov_len)
		reader->header[reader->header_size++] = (uint8_t)*take(input, 1);
	if (!has_header(reader))
		return false;
	size_t length_bytes = count_length_bytes(header[1]);
	*part = (struct frame_part){ .flags = header[0],
				     .key = header[1] & HAS_KEY ? header + 2 + length_bytes : NULL,
				     .offset = reader->offset,
				     .length = length_bytes ? 0 : header[1] & LENGTH };
	for (size_t i = 0; i < length_bytes; i++)
		part->length = part->length << 8 | header[2 + i];
	if (part->length && !input->iov_len)
		return false;
	part->size = MIN(input->iov_len, part->length - part->offset);
	part->data = take(input, part->size);
	reader->offset += part->size;
	if (reader->offset == part->length)
		reader->header_size = reader->offset = 0;
	return true;
}

void frames_write_header(struct buffer *out, uint8_t flags, uint64_t length)
{
	uint8_t second = length > UINT16_MAX	       ? LENGTH_IN_8_BYTES
			 : length >= LENGTH_IN_2_BYTES ? LENGTH_IN_2_BYTES
						       : (uint8_t)length;

	buffer_push(out, (uint8_t[]){ flags, second }, 2);
	for (size_t i = count_length_bytes(second); i--;)
		buffer_push(out, &(uint8_t){ (uint8_t)(length >> 8 * i) }, 1);
}
