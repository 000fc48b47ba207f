/* The ClientHello is in RFC 8446, sections 4.1.2 and 5.1; its server name in RFC 6066. */
#include "sniff.h"

#include <ctype.h>
#include <openssl/ssl.h>
#include <string.h>

#define MAX_METHOD_BYTES 64

/*
 * A read past its end gives zeros, and sets `is_short` in it and in all that is then taken from it.
 */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool is_short;
};

static struct cursor take(struct cursor *from, size_t size)
{
	from->is_short |= size > from->left;
	struct cursor taken = { from->at, from->is_short ? 0 : size, from->is_short };
	from->at += taken.left;
	from->left = from->is_short ? 0 : from->left - size;
	return taken;
}

static size_t take_number(struct cursor *from, size_t size)
{
	size_t number = 0;

	for (struct cursor bytes = take(from, size); bytes.left; bytes.left--)
		number = number << 8 | *bytes.at++;
	return number;
}

static struct cursor take_vector(struct cursor *from, size_t length_size)
{
	return take(from, take_number(from, length_size));
}

/* A second name is refused, since we and the server might each pick a different one. */
static bool read_name(struct cursor extension, struct sniff *found)
{
	struct cursor list = take_vector(&extension, 2);
	size_t type = take_number(&list, 1);
	struct cursor name = take_vector(&list, 2);

	if (type != TLSEXT_NAMETYPE_host_name || !name.left || name.left > sizeof(found->name) ||
	    list.left || extension.left || found->name_size)
		return false;
	memcpy(found->name, name.at, found->name_size = name.left);
	return true;
}

static bool read_hello(struct cursor hello, struct sniff *found)
{
	take(&hello, 2 + SSL3_RANDOM_SIZE);
	take_vector(&hello, 1); /* the session */
	take_vector(&hello, 2); /* ciphers */
	take_vector(&hello, 1); /* compression */
	struct cursor extensions = hello.left ? take_vector(&hello, 2) : hello;
	while (extensions.left) {
		size_t type = take_number(&extensions, 2);
		struct cursor extension = take_vector(&extensions, 2);

		if (type == TLSEXT_TYPE_server_name && !read_name(extension, found))
			return false;
	}
	return !extensions.is_short && !hello.left;
}

/* The hello may be spread over any number of records. */
static enum sniff_kind sniff_tls(struct cursor stream, struct sniff *found)
{
	static uint8_t joined[SNIFF_MAX_BYTES];

	for (size_t size = 0; stream.left;) {
		if (take_number(&stream, 1) != SSL3_RT_HANDSHAKE)
			return SNIFF_BAD_TLS;
		take(&stream, 2);
		struct cursor record = take_vector(&stream, 2);
		if (record.is_short)
			break;
		memcpy(joined + size, record.at, record.left);
		struct cursor message = { joined, size += record.left, false };
		if (!record.left || take_number(&message, 1) != SSL3_MT_CLIENT_HELLO)
			return SNIFF_BAD_TLS;
		struct cursor hello = take_vector(&message, 3);
		if (!hello.is_short)
			return !message.left && read_hello(hello, found) ? SNIFF_TLS
									 : SNIFF_BAD_TLS;
	}
	return SNIFF_PART_OF_TLS;
}

/* Counts the leading characters that may be in a method (RFC 9110, section 5.6.2). */
static size_t token_size(const char *data, size_t size)
{
	size_t count = 0;

	while (count < size && (isalnum((uint8_t)data[count]) ||
				(data[count] && strchr("!#$%&'*+-.^_`|~", data[count]))))
		count++;
	return count;
}

static bool starts_with(const char *data, const char *end, const char *text)
{
	return (size_t)(end - data) >= strlen(text) && strncasecmp(data, text, strlen(text)) == 0;
}

/* This must be as lenient as any server, since a stream that is not seen as HTTP is not checked. */
static enum sniff_kind sniff_line(const char *data, const char *end)
{
	while (data < end && isspace((uint8_t)*data))
		data++;
	size_t method = token_size(data, (size_t)(end - data));
	const char *newline = memchr(data, '\n', (size_t)(end - data));
	bool is_get = method == strlen("GET") && memcmp(data, "GET", method) == 0;

	if (method > MAX_METHOD_BYTES || (data + method < end && !isspace((uint8_t)data[method])))
		return SNIFF_OTHER;
	/* HTTP/0.9 has a GET with no version. A lower-case one with no version is memcached. */
	for (data += method; data < (newline ?: end); data++)
		if (isspace((uint8_t)*data) &&
		    (starts_with(data + 1, end, "HTTP/") ||
		     (is_get && newline &&
		      (starts_with(data + 1, end, "/") || starts_with(data + 1, end, "http")))))
			return SNIFF_HTTP;
	return newline ? SNIFF_OTHER : SNIFF_PART_OF_LINE;
}

/* Some servers accept a hello in a record of any version, and some skip other records before it. */
static enum sniff_kind sniff_record(const uint8_t *data, size_t size, struct sniff *found)
{
	bool is_handshake = data[0] == SSL3_RT_HANDSHAKE;

	if (size <= (is_handshake ? SSL3_RT_HEADER_LENGTH : 1))
		return SNIFF_PART_OF_TLS;
	return data[1] == SSL3_VERSION_MAJOR ||
			       (is_handshake && data[SSL3_RT_HEADER_LENGTH] == SSL3_MT_CLIENT_HELLO)
		       ? sniff_tls((struct cursor){ data, size, false }, found)
		       : SNIFF_OTHER;
}

struct sniff sniff(const char *data, size_t size)
{
	struct sniff found = { SNIFF_PART_OF_TLS, "", 0 };

	size = MIN(size, SNIFF_MAX_BYTES);
	if (size && data[0] >= SSL3_RT_CHANGE_CIPHER_SPEC && data[0] <= SSL3_RT_APPLICATION_DATA)
		found.kind = sniff_record((const uint8_t *)data, size, &found);
	else if (size)
		found.kind = sniff_line(data, data + size);
	if (size == SNIFF_MAX_BYTES && found.kind <= SNIFF_PART_OF_LINE)
		found.kind = found.kind == SNIFF_PART_OF_TLS ? SNIFF_BAD_TLS : SNIFF_ENDLESS_LINE;
	return found;
}
