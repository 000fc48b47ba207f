#include "seal.h"

#include <ctype.h>
#include <string.h>

#include "sha256.h"
#include "text.h"

#define SEQ ",\"seq\":"
#define KEY ",\"key\":\""
#define HASH ",\"hash\":\""
#define SIGNATURE ",\"signature\":\""
#define BLANKS " \t\r\n"

void seal_advance(struct seal_head *head, const char *body, size_t size)
{
	struct sha256 sha256;

	sha256_begin(&sha256);
	sha256_add(&sha256, head->hash, sizeof(head->hash));
	sha256_add(&sha256, body, size);
	sha256_end(&sha256, head->hash);
	head->seq++;
}

static char *put_hex(char *end, const char *name, const uint8_t *bytes, size_t size)
{
	end = sodium_bin2hex(stpcpy(end, name), 2 * size + 1, bytes, size);
	return stpcpy(end + 2 * size, "\"");
}

size_t seal_append(struct seal_head *head, const struct key *key, bool names_key, char *line,
		   size_t size)
{
	char *end = line + size + snprintf(line + size, SEAL_MAX_BYTES, SEQ "%lu", head->seq + 1);
	uint8_t signature[crypto_sign_BYTES];

	if (names_key)
		end = put_hex(end, KEY, key->public, sizeof(key->public));
	seal_advance(head, line, (size_t)(end - line));
	crypto_sign_detached(signature, NULL, head->hash, sizeof(head->hash), (const uint8_t *)key);
	end = put_hex(end, HASH, head->hash, sizeof(head->hash));
	end = put_hex(end, SIGNATURE, signature, sizeof(signature));
	return (size_t)(stpcpy(end, "}\n") - line);
}

/* Each take_*() removes its part from the end of the *SIZE bytes of LINE. */
static bool take_text(const char *line, size_t *size, const char *text)
{
	size_t length = strlen(text);

	if (*size < length || memcmp(line + *size - length, text, length) != 0)
		return false;
	*size -= length;
	return true;
}

/* Upper case is refused: no hash covers these bytes, so they must have only one spelling. */
static bool take_hex(const char *line, size_t *size, const char *name, uint8_t *bytes, size_t count)
{
	if (!take_text(line, size, "\"") || *size < 2 * count)
		return false;
	*size -= 2 * count;
	for (size_t i = 0; i < 2 * count; i++)
		if (isupper((unsigned char)line[*size + i]))
			return false;
	return sodium_hex2bin(bytes, count, line + *size, 2 * count, NULL, NULL, NULL) == 0 &&
	       take_text(line, size, name);
}

static bool take_seq(const char *line, size_t *size, uint64_t *seq)
{
	char digits[20] = "", *first = digits + sizeof(digits) - 1;

	while (first > digits && *size && isdigit((unsigned char)line[*size - 1]))
		*--first = line[--*size];
	return text_to_number(first, INT64_MAX, seq) && take_text(line, size, SEQ);
}

bool seal_parse(const char *line, size_t size, struct seal *seal)
{
	if (!take_text(line, &size, "}") ||
	    !take_hex(line, &size, SIGNATURE, seal->signature, sizeof(seal->signature)) ||
	    !take_hex(line, &size, HASH, seal->head.hash, sizeof(seal->head.hash)))
		return false;
	seal->body_bytes = size;
	seal->has_key = size && line[size - 1] == '"';
	return (!seal->has_key || take_hex(line, &size, KEY, seal->key, sizeof(seal->key))) &&
	       take_seq(line, &size, &seal->head.seq);
}

bool seal_parse_hex(const char *text, uint8_t bytes[crypto_hash_sha256_BYTES])
{
	size_t count;

	return sodium_hex2bin(bytes, crypto_hash_sha256_BYTES, text, strlen(text), BLANKS "\"",
			      &count, NULL) == 0 &&
	       count == crypto_hash_sha256_BYTES;
}
