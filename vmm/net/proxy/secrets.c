#include "secrets.h"

#include <openssl/evp.h>
#include <string.h>

#include "base64.h"
#include "gateway_protocol.h"
#include "mask.h"

#define BASIC "Basic "

static struct {
	size_t count;
	struct secret {
		struct buffer placeholder, in_base64[BASE64_GROUP_BYTES];
		const char *value;
		uint64_t namesakes;
	} secrets[GATEWAY_MAX_SECRETS];
} known;

static bool has(const char *data, size_t size, const struct buffer *text)
{
	return memmem(data, size, text->data, text->size);
}

static void learn(const char *item)
{
	struct secret *secret = &known.secrets[known.count];
	struct buffer *placeholder = &secret->placeholder;
	size_t name_size = strcspn(item, "=");

	secret->value = item + name_size + 1;
	buffer_print(placeholder, GATEWAY_PLACEHOLDER, (int)name_size, item);
	for (size_t shift = 0; shift < BASE64_GROUP_BYTES; shift++)
		base64_encode_within(&secret->in_base64[shift], placeholder->data,
				     placeholder->size, shift);
	mask_load(known.count++, secret->value);
}

void secrets_load(const char *const *secrets)
{
	FOR_EACH (secret, known.secrets) {
		buffer_free(&secret->placeholder);
		FOR_EACH (form, secret->in_base64)
			buffer_free(form);
	}
	known.count = 0;
	FOR_EACH_TEXT (item, secrets)
		learn(*item);
	for (struct secret *secret = known.secrets; secret < known.secrets + known.count; secret++)
		secret->namesakes = secrets_find_placeholders(UINT64_MAX, secret->placeholder.data,
							      secret->placeholder.size, false);
}

uint64_t secrets_find_placeholders(uint64_t set, const char *data, size_t size, bool in_base64)
{
	uint64_t found = 0;

	for (size_t i = 0; i < known.count; i++) {
		bool is_there = set & BIT(i) && has(data, size, &known.secrets[i].placeholder);

		FOR_EACH (form, known.secrets[i].in_base64)
			is_there |= set & BIT(i) && in_base64 && has(data, size, form);
		found |= is_there ? BIT(i) : 0;
	}
	return found;
}

uint64_t secrets_with_same_variable(uint64_t set)
{
	uint64_t all = 0;

	for (; set; set &= set - 1)
		all |= known.secrets[__builtin_ctzll(set)].namesakes;
	return all;
}

static const struct secret *find_at(uint64_t set, const char *text, size_t size)
{
	for (size_t i = 0; i < known.count; i++) {
		const struct buffer *placeholder = &known.secrets[i].placeholder;

		if (set & BIT(i) && known.secrets[i].value[0] && placeholder->size <= size &&
		    memcmp(text, placeholder->data, placeholder->size) == 0)
			return &known.secrets[i];
	}
	return NULL;
}

static uint64_t replace(uint64_t set, const char *text, size_t size, struct buffer *out)
{
	uint64_t used = 0;

	for (size_t at = 0; at < size;) {
		const struct secret *secret = find_at(set, text + at, size - at);

		if (secret) {
			used |= BIT(secret - known.secrets);
			buffer_push(out, secret->value, strlen(secret->value));
		} else {
			buffer_push(out, text + at, 1);
		}
		at += secret ? secret->placeholder.size : 1;
	}
	return used;
}

static uint64_t put_in_basic(uint64_t set, const char *letters, struct buffer *out)
{
	AUTO_FREE_BUFFER struct buffer given = { 0 }, changed = { 0 };
	size_t count = strcspn(letters, "= \t");
	char *decoded = buffer_reserve(&given, strlen(letters) + BASE64_GROUP_BYTES);

	/* OpenSSL ignores some trailing bytes, and only what it has written may be sent. */
	if (EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)letters,
			    (int)strcspn(letters, " \t")) < (int)(count * 6 / 8))
		return 0;
	uint64_t used = replace(set, decoded, count * 6 / 8, &changed);
	if (used) {
		buffer_print(out, BASIC);
		base64_encode(out, changed.data, changed.size);
	}
	return used;
}

uint64_t secrets_inject(uint64_t set, const char *value, struct buffer *out)
{
	const char *rest = strncasecmp(value, BASIC, strlen(BASIC)) ? NULL : value + strlen(BASIC);

	return (rest ? put_in_basic(set, rest + strspn(rest, " "), out) : 0)
		       ?: replace(set, value, strlen(value), out);
}
