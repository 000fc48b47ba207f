#include "secrets.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

#include "gateway_protocol.h"

#define BASIC "Basic "
#define GROUP_BYTES 3 /* base64 turns these into four letters */
#define LEAST_ENCODED_BYTES 4

static struct known {
	size_t count, form_count;
	struct secret {
		struct buffer placeholder;
		const char *value;
	} secrets[GATEWAY_MAX_SECRETS];
	/* The longest first, so that one secret within another does not hide that. */
	struct form {
		uint64_t bit;
		struct buffer text;
	} forms[GATEWAY_MAX_SECRETS * (1 + GROUP_BYTES)];
	bool has_byte[UINT8_MAX + 1];
} known;

#define FOR_EACH_FORM(form, set)                                                          \
	for (struct form * (form) = known.forms; (form) < known.forms + known.form_count; \
	     (form)++)                                                                    \
		if ((form)->bit & (set))

void secrets_encode(struct buffer *out, const char *data, size_t size)
{
	char *room = buffer_reserve(out, (size / GROUP_BYTES + 1) * 4 + 1);

	out->size += (size_t)EVP_EncodeBlock((uint8_t *)room, (const uint8_t *)data, (int)size);
}

/* The letters that depend on nothing but VALUE, where it starts SHIFT bytes into a group. */
static void add_encoded_form(uint64_t bit, const char *value, size_t shift)
{
	size_t first = (shift * 8 + 5) / 6, end = (shift + strlen(value)) * 8 / 6;
	AUTO_FREE_BUFFER struct buffer shifted = { 0 };
	struct form form = { .bit = bit };

	if (end < first + LEAST_ENCODED_BYTES)
		return;
	buffer_print(&shifted, "%*s%s", (int)shift, "", value);
	secrets_encode(&form.text, shifted.data, shifted.size);
	form.text.size = end;
	buffer_drop(&form.text, first);
	known.forms[known.form_count++] = form;
}

static int compare_sizes(const void *one, const void *other)
{
	const struct form *a = one, *b = other;

	return (int)b->text.size - (int)a->text.size;
}

void secrets_learn(const char *const *secrets)
{
	FOR_EACH (secret, known.secrets)
		buffer_free(&secret->placeholder);
	FOR_EACH (form, known.forms)
		buffer_free(&form->text);
	memset(&known, 0, sizeof(known));
	FOR_EACH_TEXT (item, secrets) {
		uint64_t bit = BIT(known.count);
		struct secret *secret = &known.secrets[known.count++];
		struct form *plain = &known.forms[known.form_count++];
		size_t name_size = strcspn(*item, "=");

		secret->value = *item + name_size + 1;
		buffer_print(&secret->placeholder, GATEWAY_PLACEHOLDER, (int)name_size, *item);
		plain->bit = secret->value[0] ? bit : 0;
		buffer_push(&plain->text, secret->value, strlen(secret->value));
		for (size_t shift = 0; shift < GROUP_BYTES; shift++)
			add_encoded_form(bit, secret->value, shift);
		for (const char *byte = secret->value; *byte; byte++)
			known.has_byte[(uint8_t)*byte] = true;
	}
	qsort(known.forms, known.form_count, sizeof(*known.forms), compare_sizes);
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
	char *decoded = buffer_reserve(&given, strlen(letters) + GROUP_BYTES);

	/* OpenSSL passes over some bytes at the end, and only what it wrote may be sent. */
	if (EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)letters,
			    (int)strcspn(letters, " \t")) < (int)(count * 6 / 8))
		return 0;
	uint64_t used = replace(set, decoded, count * 6 / 8, &changed);
	if (used) {
		buffer_print(out, BASIC);
		secrets_encode(out, changed.data, changed.size);
	}
	return used;
}

uint64_t secrets_put_in(uint64_t set, const char *value, struct buffer *out)
{
	const char *rest = strncasecmp(value, BASIC, strlen(BASIC)) ? NULL : value + strlen(BASIC);

	return (rest ? put_in_basic(set, rest + strspn(rest, " "), out) : 0)
		       ?: replace(set, value, strlen(value), out);
}

void secrets_mask(uint64_t set, char *data, size_t size)
{
	FOR_EACH_FORM (form, size ? set : 0) {
		const struct buffer *text = &form->text;

		for (char *at = data;
		     (at = memmem(at, size - (size_t)(at - data), text->data, text->size));
		     at += text->size)
			memset(at, '*', text->size);
	}
}

static bool may_be_in_secret(uint8_t byte)
{
	return isalnum(byte) || (byte && strchr("+-./=_~", byte)) || known.has_byte[byte];
}

size_t secrets_count_wide_tail(uint64_t set, const char *data, size_t size)
{
	size_t most = 0, count = 0;

	FOR_EACH_FORM (form, set)
		most = MAX(most, form->text.size - 1);
	while (count < MIN(most, size) && may_be_in_secret((uint8_t)data[size - 1 - count]))
		count++;
	return count;
}

size_t secrets_count_exact_tail(uint64_t set, const char *data, size_t size)
{
	size_t most = 0;

	FOR_EACH_FORM (form, set)
		for (size_t count = MIN(form->text.size - 1, size); count > most; count--)
			if (memcmp(data + size - count, form->text.data, count) == 0)
				most = count;
	return most;
}
