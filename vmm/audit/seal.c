#include "seal.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

#define SEQ ",\"seq\":"
#define KEY ",\"key\":\""
#define HASH ",\"hash\":\""
#define SIGNATURE ",\"signature\":\""
#define SIGNATURES ",\"signatures\":\""
#define SEQ_DIGITS 20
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

size_t seal_append(struct seal_head *head, struct seal_batch *batch, const struct key *key,
		   char *line, size_t size)
{
	uint8_t signature[crypto_sign_BYTES], signatures[SHA256_BYTES];
	bool names_key = !batch->count;
	char *end = line + size;

	if (batch->count == SEAL_BATCH_RECORDS) {
		sha256_end(&batch->signatures, signatures);
		end = put_hex(end, SIGNATURES, signatures, sizeof(signatures));
		batch->count = 0;
	}
	end += snprintf(end, sizeof(SEQ) + SEQ_DIGITS, SEQ "%lu", head->seq + 1);
	if (names_key)
		end = put_hex(end, KEY, key->public, sizeof(key->public));
	seal_advance(head, line, (size_t)(end - line));
	crypto_sign_detached(signature, NULL, head->hash, sizeof(head->hash), (const uint8_t *)key);
	if (!batch->count++)
		sha256_begin(&batch->signatures);
	sha256_add(&batch->signatures, signature, sizeof(signature));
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

/*
 * Upper case is refused: no hash covers these bytes, so they must have only one spelling. They are
 * no secret, so this need not take constant time, as libsodium's slower decoder does.
 */
static bool take_hex(const char *line, size_t *size, const char *name, uint8_t *bytes, size_t count)
{
	enum {
		IS_DIGIT = 0x10
	};
	static const uint8_t values[256] = {
		['0'] = 0x10, 0x11, 0x12,	  0x13, 0x14, 0x15, 0x16, 0x17,
		0x18,	      0x19, ['a'] = 0x1a, 0x1b, 0x1c, 0x1d, 0x1e, 0x1f,
	};

	if (!take_text(line, size, "\"") || *size < 2 * count)
		return false;
	*size -= 2 * count;
	const uint8_t *digits = (const uint8_t *)line + *size;
	for (size_t i = 0; i < count; i++) {
		uint8_t high = values[digits[2 * i]], low = values[digits[2 * i + 1]];

		if (!(high & low & IS_DIGIT))
			return false;
		bytes[i] = (uint8_t)(high << 4 | (low & 0xf));
	}
	return take_text(line, size, name);
}

static bool take_seq(const char *line, size_t *size, uint64_t *seq)
{
	char digits[SEQ_DIGITS] = "", *first = digits + sizeof(digits) - 1;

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
	if ((seal->has_key && !take_hex(line, &size, KEY, seal->key, sizeof(seal->key))) ||
	    !take_seq(line, &size, &seal->head.seq))
		return false;
	seal->has_signatures =
		take_hex(line, &size, SIGNATURES, seal->signatures, sizeof(seal->signatures));
	return true;
}

bool seal_parse_hex(const char *text, uint8_t bytes[crypto_hash_sha256_BYTES])
{
	size_t count;

	return sodium_hex2bin(bytes, crypto_hash_sha256_BYTES, text, strlen(text), BLANKS "\"",
			      &count, NULL) == 0 &&
	       count == crypto_hash_sha256_BYTES;
}
