/* Short texts and small files: rules, names, quantities, records, layers, logs and output. */
#include <unistd.h>

#include "chain.h"
#include "fd.h"
#include "fuzz.h"
#include "json_text.h"
#include "layer.h"
#include "mentions.h"
#include "network_options.h"
#include "quantity.h"
#include "record.h"
#include "reference.h"
#include "terminal_filter.h"
#include "text.h"
#include "trust.h"
#include "upstream.h"
#include "verify.h"
#include "volume.h"

static void read_rule(const char *text)
{
	struct secret_option secret;
	struct port_option port;
	struct rule rule, again;

	options_parse_secret(text, &secret, &problem);
	options_parse_port(text, &port, &problem);
	if (rule_parse(text, &rule, &problem) < 0)
		return;
	WORKS(rule_parse(rule.text, &again, &problem));
	HOLDS(again.kind == rule.kind && rule_covers_all(&rule, &again));
}

static void read_proxy(const char *text)
{
	AUTO_FREE char *proxy = NULL, *exceptions = NULL;
	struct address address = address_from_ipv4(0xc0000201);
	struct upstreams proxies;

	WORKS(asprintf(&proxy, "https_proxy=%.*s", (int)strcspn(text, "\n"), text));
	WORKS(asprintf(&exceptions, "no_proxy=%s", text + strcspn(text, "\n")));
	if (upstream_read(&proxies, (const char *[]){ proxy, exceptions, NULL }, &problem) < 0)
		return;
	upstream_route(&proxies, &(struct destination){ "a.test", .protocol = IPPROTO_TCP, 443 });
	upstream_route(&proxies,
		       &(struct destination){ .address = &address, .protocol = IPPROTO_TCP, 443 });
}

static void read_name(const char *text)
{
	char formatted[CHAIN_TEXT_BYTES];
	struct reference reference;
	struct volume_use use;
	struct chain chain;

	volume_parse(text, &use, &problem);
	if (reference_parse(text, &reference, &problem) == 0)
		HOLDS(reference_is_same(text, reference.shortest));
	if (chain_parse(text, &chain, &problem) < 0)
		return;
	FOR_EACH_LINK (link, &chain)
		HOLDS(!strchr(link->file, '/'));
	WORKS(chain_parse(chain_format(&chain, formatted), &chain, &problem));
}

static void read_quantity(const char *text)
{
	uint64_t value;

	quantity_parse_size(text, MIB, &value);
	quantity_parse_duration(text, &value);
	quantity_parse_rate(text, &value);
	quantity_parse_cpus(text, &value);
}

static void show(struct iovec bytes)
{
	char shown[64] = "";

	text_append_escaped(shown, sizeof(shown), bytes.iov_base, bytes.iov_len);
	json_auto_t *text = json_string(shown);
	HOLDS(text);
	for (const unsigned char *letter = (void *)shown; *letter; letter++)
		HOLDS(*letter >= ' ' && *letter != 0x7f && (*letter != 0xc2 || letter[1] >= 0xa0));
}

static void read_record(struct iovec bytes)
{
	struct record record = { 0 };

	record_parse(&record, bytes.iov_base, bytes.iov_len, &problem);
	record_free(&record);
}

static void read_layer(struct iovec bytes)
{
	AUTO_CLOSE int file = file_holding(bytes);
	struct layer layer;

	WORKS(ftruncate(file, bytes.iov_len % 2 ? (off_t)bytes.iov_len : (off_t)GIB));
	if (layer_open(&layer, file, -1, 64 * MIB, &problem) < 0)
		return;
	HOLDS(layer_run(&layer, 1, 64 * MIB - 1) < 64 * MIB);
	layer_close(&layer);
}

/* Nothing that a fuzzer makes up has been signed with this key. */
static void read_log(struct iovec bytes)
{
	static const uint8_t key[crypto_sign_PUBLICKEYBYTES] = { 0x58, [1 ... 31] = 0x66 };
	AUTO_CLOSE int file = file_holding(bytes);
	struct vmm_audit audit = { .size = sizeof(audit) };

	WORKS(verify_log(file, key, NULL, &audit, &problem));
	HOLDS(audit.verdict != VMM_AUDIT_FINISHED);
}

static void read_authorities(struct iovec bytes)
{
	AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
	AUTO_FREE char *text = copy_as_text(bytes);

	trust_copy(text, strlen(text), out);
}

static void translate(struct iovec bytes)
{
	AUTO_FREE char *message = copy_as_text(bytes), *original = copy_as_text(bytes);

	mentions_translate(message, strlen(message) + 1);
	HOLDS(strchr(original, '`') || strcmp(message, original) == 0);
}

/* What comes out has no control string, and a second filter finds nothing to change in it. */
static void filter_for_terminal(struct iovec bytes)
{
	struct terminal_filter first = { .has_keyboard = bytes.iov_len % 2 }, second = first;
	AUTO_FREE uint8_t *out = malloc(bytes.iov_len + TERMINAL_SEQUENCE_BYTES);
	AUTO_FREE uint8_t *again = malloc(bytes.iov_len + TERMINAL_SEQUENCE_BYTES);
	size_t size = terminal_filter_apply(&first, bytes.iov_base, bytes.iov_len, out);

	for (size_t i = 0; i < size; i++)
		HOLDS(out[i] != 0x1b || (i + 1 < size && !strchr("]P_^Xk", out[i + 1])));
	HOLDS(terminal_filter_apply(&second, out, size, again) == size && !second.pending_size);
	HOLDS(memcmp(out, again, size) == 0);
}

void fuzz_one(struct input *input)
{
	static void (*const of_text[])(const char *) = { read_rule, read_proxy, read_name,
							 read_quantity };
	static void (*const of_bytes[])(struct iovec) = {
		show,	   read_record,	       read_layer, read_log, read_authorities,
		translate, filter_for_terminal
	};
	size_t which = take_below(input, ARRAY_LEN(of_text) + ARRAY_LEN(of_bytes));
	struct iovec bytes = take_rest(input);
	AUTO_FREE char *copy =
		which < ARRAY_LEN(of_text) ? copy_as_text(bytes) : copy_exactly(bytes);

	if (which < ARRAY_LEN(of_text))
		of_text[which](copy);
	else
		of_bytes[which - ARRAY_LEN(of_text)]((struct iovec){ copy, bytes.iov_len });
}
