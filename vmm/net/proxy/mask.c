/*
 * The search must not leak a secret through its timing. memmem() would: it skips ahead by what it
 * finds in the secret, and stops at the first byte that differs. This search rolls a hash (a cyclic
 * polynomial, with random keys) over every window of the value's length. So each window costs the
 * same, however much of the value it has right.
 */
#include "mask.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "base64.h"
#include "gateway_protocol.h"

#define BYTE_VALUES (UINT8_MAX + 1)
#define LEAST_LETTERS 4 /* A shorter pattern would occur in any base64 by chance. */
/* So many times a value's length is searched at once, to amortize the first hash. */
#define STRETCH 16
#define STAR '*'
#define REACH_OF(size) ((size)*4 / 3 + 4) /* in base64 */

static_assert(REACH_OF(GATEWAY_MAX_SECRET_BYTES) <= MASK_REACH_BYTES, "a value must fit");

enum encoding {
	PLAIN,
	BASE64,
	ENCODING_COUNT,
};

static struct alphabet {
	bool has[BYTE_VALUES];
	uint64_t keys[BYTE_VALUES]; /* Bytes that mean the same have the same key. */
} alphabets[ENCODING_COUNT];

/* A value in one encoding. Base64 has a form for each place in a group at which it may start. */
static struct pattern {
	size_t size, form_count;
	struct form {
		struct buffer text;
		uint64_t hash;
		size_t before, after; /* The neighboring letters that hold bits of the value. */
	} forms[BASE64_GROUP_BYTES];
	/* What each byte's key adds to the hash when it leaves the window. */
	uint64_t leaving[BYTE_VALUES];
} patterns[ENCODING_COUNT][GATEWAY_MAX_SECRETS];

static uint64_t rotate(uint64_t word, size_t count)
{
	return word << (count % 64) | word >> (-count % 64);
}

/* Stars count as letters, so that the timing does not show where a value has been masked. */
static void make_alphabets(void)
{
	struct alphabet *letters = &alphabets[BASE64];

	FOR_EACH (alphabet, alphabets)
		arc4random_buf(alphabet->keys, sizeof(alphabet->keys));
	for (int byte = 1; byte < BYTE_VALUES; byte++) {
		alphabets[PLAIN].has[byte] = !iscntrl(byte);
		letters->has[byte] = isalnum(byte) || strchr("+/-_", byte) || byte == STAR;
	}
	/* base64url has other letters for these two. */
	letters->keys['-'] = letters->keys['+'];
	letters->keys['_'] = letters->keys['/'];
}

static uint64_t hash_of(const struct alphabet *alphabet, const uint8_t *data, size_t size)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < size; i++)
		hash = rotate(hash, 1) ^ alphabet->keys[data[i]];
	return hash;
}

static void prepare(struct pattern *pattern, const struct alphabet *alphabet)
{
	for (struct form *form = pattern->forms; form < pattern->forms + pattern->form_count;
	     form++)
		form->hash = hash_of(alphabet, (const uint8_t *)form->text.data, pattern->size);
	for (int byte = 0; byte < BYTE_VALUES; byte++)
		pattern->leaving[byte] = rotate(alphabet->keys[byte], pattern->size);
}

/* The forms differ in length by a letter, and are cut to the same so that one pass finds all. */
static void encode(struct pattern *pattern, const char *value, size_t size)
{
	pattern->size = SIZE_MAX;
	for (size_t shift = 0; shift < BASE64_GROUP_BYTES; shift++) {
		base64_encode_within(&pattern->forms[shift].text, value, size, shift);
		pattern->size = MIN(pattern->size, pattern->forms[shift].text.size);
	}
	for (size_t shift = 0; shift < BASE64_GROUP_BYTES; shift++) {
		struct form *form = &pattern->forms[shift];
		size_t touched = ((shift + size) * 8 + 5) / 6 - shift * 8 / 6;

		form->before = shift != 0;
		form->after = touched - form->before - pattern->size;
	}
	pattern->form_count = pattern->size < LEAST_LETTERS ? 0 : BASE64_GROUP_BYTES;
}

void mask_load(size_t index, const char *value)
{
	struct pattern *plain = &patterns[PLAIN][index];

	if (!alphabets[PLAIN].has[STAR])
		make_alphabets();
	FOR_EACH (of_encoding, patterns)
		FOR_EACH (form, (*of_encoding)[index].forms)
			buffer_free(&form->text);
	/* A server strips the spaces from both ends of a header's value. */
	value += strspn(value, " ");
	size_t size = strlen(value);
	while (size && value[size - 1] == ' ')
		size--;
	buffer_push(&plain->forms[0].text, value, plain->size = size);
	plain->form_count = size != 0;
	encode(&patterns[BASE64][index], value, size);
	for (enum encoding encoding = PLAIN; encoding < ENCODING_COUNT; encoding++)
		prepare(&patterns[encoding][index], &alphabets[encoding]);
}

/* A text that is searched for one pattern. The stars go into a copy of it. */
struct search {
	const struct alphabet *alphabet;
	const struct pattern *pattern;
	const uint8_t *data;
	uint8_t *copy;
	size_t size;
};

static void mask_match(const struct search *search, const struct form *form, size_t start)
{
	const bool *is_letter = search->alphabet->has;
	size_t end = start + search->pattern->size, most = MIN(end + form->after, search->size);

	start -= form->before && start && is_letter[search->copy[start - 1]];
	while (end < most && is_letter[search->copy[end]])
		end++;
	memset(search->copy + start, STAR, end - start);
}

static __attribute__((cold, noinline)) void mask_if_equal(const struct search *search, size_t at)
{
	const struct pattern *pattern = search->pattern;
	const uint64_t *keys = search->alphabet->keys;

	for (const struct form *form = pattern->forms; form < pattern->forms + pattern->form_count;
	     form++) {
		uint64_t difference = 0;

		for (size_t i = 0; i < pattern->size; i++)
			difference |=
				keys[search->data[at + i]] ^ keys[(uint8_t)form->text.data[i]];
		if (!difference)
			mask_match(search, form, at);
	}
}

/*
 * Every match is masked, even one that overlaps another, or the guest could shift the stars. This
 * is the hot loop, so it is inlined with a constant FORM_COUNT.
 */
static inline __attribute__((always_inline)) void
try_windows(const struct search *search, size_t at, size_t last, size_t form_count)
{
	const struct pattern *pattern = search->pattern;
	const uint64_t first = pattern->forms[0].hash, second = pattern->forms[1].hash,
		       third = pattern->forms[2].hash, *keys = search->alphabet->keys;
	const uint8_t *leaving = search->data, *entering = leaving + pattern->size;
	uint64_t hash = hash_of(search->alphabet, leaving + at, pattern->size);

#pragma GCC unroll 8
	for (; at < last; at++) {
		if (hash == first || (form_count > 1 && (hash == second || hash == third)))
			mask_if_equal(search, at);
		hash = rotate(hash, 1) ^ (keys[entering[at]] ^ pattern->leaving[leaving[at]]);
	}
	if (hash == first || hash == second || hash == third)
		mask_if_equal(search, last);
}

/* Looks at a window from its end, since a byte outside the alphabet rules out all before it. */
static void find_all(const struct search *search)
{
	const size_t size = search->pattern->size;

	for (size_t start = 0; search->pattern->form_count && start + size <= search->size;) {
		size_t next = start + size;

		while (next > start && search->alphabet->has[search->copy[next - 1]])
			next--;
		if (next == start) {
			next = MIN(start + STRETCH * size, search->size - size + 1);
			if (search->pattern->form_count == 1)
				try_windows(search, start, next - 1, 1);
			else
				try_windows(search, start, next - 1, BASE64_GROUP_BYTES);
		}
		start = next;
	}
}

void mask_copy(uint64_t set, const char *data, size_t size, struct buffer *out)
{
	buffer_push(out, data, size);
	for (enum encoding encoding = PLAIN; size && encoding < ENCODING_COUNT; encoding++)
		for (uint64_t left = set; left; left &= left - 1)
			find_all(&(struct search){ &alphabets[encoding],
						   &patterns[encoding][__builtin_ctzll(left)],
						   (const uint8_t *)data,
						   (uint8_t *)out->data + out->size - size, size });
}

/* How far a value of SET may reach from any of its bytes. */
static size_t find_reach(uint64_t set)
{
	size_t most = 0;

	for (; set; set &= set - 1)
		most = MAX(most, patterns[PLAIN][__builtin_ctzll(set)].size);
	return REACH_OF(most);
}

/* Releases the held bytes up to END. MARGIN is how far a value may extend across END. */
static void release(struct mask_stream *stream, uint64_t set, size_t end, size_t margin,
		    struct buffer *out)
{
	AUTO_FREE_BUFFER struct buffer masked = { 0 };

	mask_copy(set, stream->held.data, end + margin, &masked);
	masked.size -= margin;
	buffer_drop(&masked, stream->released);
	buffer_move(out, &masked);
	buffer_drop(&stream->held, end - margin);
	stream->released = margin;
}

void mask_push(struct mask_stream *stream, uint64_t set, const char *data, size_t size,
	       struct buffer *out)
{
	struct buffer *held = &stream->held;
	size_t tail = 0, most = MIN(size, 2 * MASK_REACH_BYTES);

	while (tail < most && alphabets[PLAIN].has[(uint8_t)data[size - 1 - tail]])
		tail++;
	buffer_push(held, data, size);
	if (tail < most)
		release(stream, set, held->size - tail, 0, out);
	if (held->size - stream->released >= 2 * MASK_REACH_BYTES)
		release(stream, set, held->size - MASK_REACH_BYTES, find_reach(set), out);
}

void mask_flush(struct mask_stream *stream, uint64_t set, struct buffer *out)
{
	release(stream, set, stream->held.size, 0, out);
}

void mask_discard(struct mask_stream *stream)
{
	buffer_free(&stream->held);
	stream->released = 0;
}
