#include "answer.h"

#include <string.h>

#include "text.h"
#include "vmm.h"

#define DIGITS "0123456789"
#define TOKEN DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!#$%&'*+-.^_`|~"
#define MAX_LINES 256

static int refuse(const char *why, struct error *err)
{
	return fail_as(err, VMM_ERROR_GUEST, "the answer from the sandbox's port %s", why);
}

bool answer_is_hop_header(const char *name)
{
	static const char *const names[] = { "Connection", "Content-Length",   "Expect",
					     "Keep-Alive", "Proxy-Connection", "TE",
					     "Trailer",	   "Transfer-Encoding" };

	FOR_EACH (hop, names)
		if (strcasecmp(name, *hop) == 0)
			return true;
	return false;
}

static ssize_t fill(struct answer *answer, struct error *err)
{
	answer->end -= answer->start;
	memmove(answer->buffer, answer->buffer + answer->start, answer->end);
	answer->start = 0;
	ssize_t size = answer->source(answer->context, answer->buffer + answer->end,
				      sizeof(answer->buffer) - answer->end, err);
	answer->end += (size_t)MAX(size, 0);
	return size;
}

/* It has no control character but tabs. */
static int read_line(struct answer *answer, char **line, struct error *err)
{
	char *end;

	while (!(end = memchr(answer->buffer + answer->start, '\n', answer->end - answer->start))) {
		ssize_t size = answer->end - answer->start < ANSWER_MAX_HEAD_BYTES
				       ? fill(answer, err)
				       : refuse("has too long a line", err);

		if (size <= 0)
			return size < 0 ? -1 : refuse("is cut short", err);
	}
	*line = answer->buffer + answer->start;
	answer->start = (size_t)(end + 1 - answer->buffer);
	end -= end > *line && end[-1] == '\r';
	*end = '\0';
	for (const char *letter = *line; letter < end; letter++)
		if ((uint8_t)*letter < ' ' ? *letter != '\t' : *letter == 0x7f)
			return refuse("is not HTTP/1", err);
	return 0;
}

static int take_status(struct answer *answer, const char *line, struct error *err)
{
	const char *code = text_after(line, "HTTP/1.1 ") ?: text_after(line, "HTTP/1.0 ");

	if (!code || strspn(code, DIGITS) != 3 || code[0] < '1' || code[0] > '5')
		return refuse("is not HTTP/1", err);
	answer->status = (int)strtol(code, NULL, 10);
	answer->length = ANSWER_NO_LENGTH;
	answer->is_chunked = false;
	answer->headers[0] = '\0';
	return 0;
}

static int take_header(struct answer *answer, char *line, struct error *err)
{
	char *value = line + strspn(line, TOKEN);

	if (value == line || *value != ':')
		return refuse("has a malformed header", err);
	*value++ = '\0';
	value += strspn(value, " \t");
	if (strcasecmp(line, "Transfer-Encoding") == 0)
		answer->is_chunked = strcasestr(value, "chunked");
	if (strcasecmp(line, "Content-Length") == 0 &&
	    !text_to_number(strsep(&value, " \t"), INT64_MAX, &answer->length))
		return refuse("has a malformed length", err);
	if (!answer_is_hop_header(line) &&
	    !text_append(answer->headers, sizeof(answer->headers), "%s: %s\r\n", line, value))
		return refuse("has too long a head", err);
	return 0;
}

int answer_read_head(struct answer *answer, struct error *err)
{
	bool is_in_head = false;
	char *line;

	for (unsigned count = 0; count < MAX_LINES; count++) {
		if (read_line(answer, &line, err) < 0)
			return -1;
		if (is_in_head && !line[0] && (answer->status >= 200 || answer->status == 101)) {
			if (answer->is_chunked || answer->status == 101)
				answer->length = ANSWER_NO_LENGTH;
			answer->is_chunked &= answer->status != 101;
			answer->left = answer->is_chunked ? 0 : answer->length;
			return 0;
		}
		if (!is_in_head ? take_status(answer, line, err) < 0
				: line[0] && take_header(answer, line, err) < 0)
			return -1;
		is_in_head = line[0];
	}
	return refuse("has too long a head", err);
}

static int begin_chunk(struct answer *answer, struct error *err)
{
	char *line;

	if ((answer->is_in_chunks && read_line(answer, &line, err) < 0) ||
	    read_line(answer, &line, err) < 0)
		return -1;
	size_t digits = strspn(line, DIGITS "abcdefABCDEF");
	if (!digits || digits > 15)
		return refuse("has a malformed chunk", err);
	line[digits] = '\0';
	answer->left = strtoull(line, NULL, 16);
	answer->is_in_chunks = true;
	answer->is_chunked = answer->left;
	return 0;
}

ssize_t answer_read(struct answer *answer, const char **data, struct error *err)
{
	if (answer->is_chunked && !answer->left && begin_chunk(answer, err) < 0)
		return -1;
	if (answer->left && answer->start == answer->end) {
		ssize_t size = fill(answer, err);

		if (size <= 0)
			return size < 0 || answer->left == ANSWER_NO_LENGTH
				       ? size
				       : refuse("is cut short", err);
	}
	size_t size = MIN(answer->left, answer->end - answer->start);
	*data = answer->buffer + answer->start;
	answer->start += size;
	answer->left -= answer->left == ANSWER_NO_LENGTH ? 0 : size;
	return (ssize_t)size;
}
