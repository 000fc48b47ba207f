#include "withheld.h"

#include <string.h>

#include "jail_child.h"
#include "proxy_settings.h"
#include "secrets.h"
#include "sniff.h"
#include "text.h"

#define TAIL_BYTES 256 /* More than any placeholder, even in base64. */
/* After so many reads, any SOCKS or CONNECT handshake is over, and TLS has begun. */
#define OPENING_READS 4

void withheld_open(struct withheld *withheld, const struct flow_spec *spec)
{
	*withheld = (struct withheld){ .spec = spec, .watched = spec->watched };
}

void withheld_close(struct withheld *withheld)
{
	buffer_free(&withheld->tail);
	buffer_free(&withheld->hello);
}

static void notify(const struct withheld *withheld, enum gateway_sign sign, const char *text,
		   size_t size)
{
	struct proxy_event event = { PROXY_WITHHELD, withheld->spec->id, .withheld.sign = sign };

	text_append(event.withheld.name, sizeof(event.withheld.name), "%.*s", (int)size, text);
	jail_write(&event, sizeof(event));
}

static void scan(struct withheld *withheld, enum gateway_sign sign, const char *data, size_t size,
		 uint64_t except)
{
	bool may_have_login = sign == SIGN_IN_HEADER || sign == SIGN_IN_CLEAR;
	uint64_t found =
		secrets_find_placeholders(withheld->watched & ~except, data, size, may_have_login);

	withheld->watched &= ~found;
	for (; found; found &= found - 1) {
		const char *secret = settings.secrets[__builtin_ctzll(found)];

		notify(withheld, sign, secret, strcspn(secret, "="));
	}
}

static void scan_stream(struct withheld *withheld, enum gateway_sign sign, const char *data,
			size_t size)
{
	struct buffer *tail = &withheld->tail;

	if (!withheld->watched || !size)
		return;
	buffer_push(tail, data, MIN(size, TAIL_BYTES));
	scan(withheld, sign, tail->data, tail->size, 0);
	if (size > TAIL_BYTES) {
		scan(withheld, sign, data, size, 0);
		buffer_push(tail, data + size - TAIL_BYTES, TAIL_BYTES);
	}
	buffer_drop(tail, tail->size - MIN(tail->size, TAIL_BYTES));
}

static void notify_host_of_request(const struct withheld *withheld, const char *data, size_t size)
{
	static const char header[] = "\nHost:";
	AUTO_FREE char *head = strndup(data, size);
	const char *target = text_after(head ?: "", "CONNECT ");
	const char *host = target ?: strcasestr(head ?: "", header);

	if (host && !target)
		host += strlen(header) + strspn(host + strlen(header), " \t");
	if (host)
		notify(withheld, target ? SIGN_HOST_OF_CONNECT : SIGN_HOST_OF_HTTP, host,
		       strcspn(host, ": \t\r\n"));
}

/* Only the supervisor knows the secrets' hosts, so each host that the guest names is reported. */
static void look_for_host(struct withheld *withheld, const char *data, size_t size)
{
	struct buffer *hello = &withheld->hello;

	buffer_push(hello, data, MIN(size, SNIFF_MAX_BYTES));
	struct sniff found = sniff(hello->data, hello->size);
	if (found.kind == SNIFF_PART_OF_TLS)
		return;
	bool is_opened = withheld->spec->secrets && !withheld->reads;
	withheld->is_encrypted = found.kind == SNIFF_TLS;
	if (withheld->is_encrypted && !is_opened)
		notify(withheld, SIGN_HOST_OF_TLS, found.name, found.name_size);
	else if (found.kind == SNIFF_HTTP)
		notify_host_of_request(withheld, hello->data, hello->size);
	withheld->reads++;
	buffer_free(hello);
}

void withheld_scan_raw(struct withheld *withheld, const char *data, size_t size)
{
	if (!withheld->spec->watched || withheld->is_encrypted)
		return;
	scan_stream(withheld, SIGN_IN_CLEAR, data, size);
	if (withheld->reads < OPENING_READS)
		look_for_host(withheld, data, size);
}

void withheld_scan_target(struct withheld *withheld, const char *target)
{
	scan(withheld, SIGN_IN_URL, target, strlen(target), 0);
}

void withheld_scan_header(struct withheld *withheld, const char *value, uint64_t used)
{
	scan(withheld, SIGN_IN_HEADER, value, strlen(value), secrets_with_same_variable(used));
}

void withheld_scan_body(struct withheld *withheld, const char *data, size_t size)
{
	scan_stream(withheld, SIGN_IN_BODY, data, size);
}

void withheld_scan_frames(struct withheld *withheld, struct iovec input)
{
	for (struct frame_part part;
	     withheld->watched && frames_read(&withheld->reader, &input, &part);) {
		AUTO_FREE_BUFFER struct buffer plain = { 0 };

		buffer_push(&plain, part.data, part.size);
		uint8_t *bytes = (uint8_t *)plain.data;
		for (size_t i = 0; part.key && i < part.size; i++)
			bytes[i] ^= part.key[(part.offset + i) % FRAME_KEY_BYTES];
		withheld_scan_body(withheld, plain.data, plain.size);
	}
}
