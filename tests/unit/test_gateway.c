/* The gateway's parsers on nearly right input. Each copy is exact, so ASan sees an overrun. */
#include <netinet/tcp.h>

#include "dns.h"
#include "fd.h"
#include "http.h"
#include "packet.h"
#include "secrets.h"
#include "session_pair.h"
#include "sniff.h"
#include "test.h"
#include "tls.h"

#define VALUE "tok-4f9c2e71b8d3"

static void *damage(const void *data, size_t *size)
{
	*size -= random_below(4) ? 0 : random_below(*size);
	uint8_t *copy = memcpy(malloc(*size), data, *size);
	for (uint64_t count = random_below(3); count; count--)
		copy[random_below(*size)] = (uint8_t)random_below(random_below(2) ? 256 : 8);
	return copy;
}

static uint16_t plain_sum(const uint8_t *bytes, size_t size)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < size; i++)
		sum += (uint64_t)bytes[i] << (i % 2 ? 0 : 8);
	return (uint16_t)(sum % UINT16_MAX);
}

TEST(a_packet_reads_back_as_it_was_built_and_a_damaged_one_stays_in_its_frame)
{
	static const uint8_t protocols[] = { IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP };
	uint8_t payload[99], frame[200] = { 0 };
	struct packet seen;

	for (int count = 0; count < 30000; count++) {
		const struct packet made = { protocols[count % 3],
					     1,
					     2,
					     3,
					     4,
					     5,
					     6,
					     count % 2 ? TH_ACK : TH_SYN,
					     7,
					     payload,
					     8 + random_below(90),
					     1400,
					     count % 4,
					     9 };

		random_fill(payload, sizeof(payload));
		size_t size = packet_build(&made, frame);
		REQUIRE(packet_parse(frame, size, &seen) == PACKET_IP && packet_is_intact(frame));
		REQUIRE(seen.destination == 2 && seen.payload_size == made.payload_size);
		if (seen.flags & TH_SYN)
			REQUIRE(seen.mss == 1400 && seen.scale == (made.has_scale ? 9 : 0));
		REQUIRE(!plain_sum(frame + ETH_HLEN, made.protocol == IPPROTO_ICMP
							     ? size - ETH_HLEN
							     : PACKET_IP_BYTES));
		AUTO_FREE uint8_t *bad = damage(frame, &size);
		if (packet_parse(bad, size, &seen) != PACKET_IP)
			continue;
		REQUIRE(seen.payload + seen.payload_size <= bad + size);
		packet_is_intact(bad);
	}
}

TEST(a_nic_that_completes_an_offloaded_checksum_gets_it_right)
{
	uint8_t payload[99], frame[200] = { 0 }, *segment = frame + ETH_HLEN + PACKET_IP_BYTES;

	for (size_t size = 1; size <= sizeof(payload); size++) {
		const struct packet made = { IPPROTO_TCP, 1, 2,	     3, 4,
					     5,		  6, TH_ACK, 7, .payload_size = size };

		random_fill(payload, size);
		memcpy(frame + packet_build_headers(&made, frame), payload, size);
		store16(segment + offsetof(struct tcphdr, th_sum),
			(uint16_t)~plain_sum(segment, sizeof(struct tcphdr) + size));
		REQUIRE(packet_is_intact(frame));
	}
}

TEST(a_query_gives_a_name_that_is_plain_text_or_none)
{
	static const uint8_t good[] = "\1\2\1\0\0\1\0\0\0\0\0\0\3a.\0\4Test\0\0\1\0\1";
	uint8_t answer[NS_MAXMSG], longest[400] = { [5] = 1 };
	const size_t three = (size_t)3 * (1 + NS_MAXLABEL); /* labels, as long as can be */
	struct dns_query query;

	REQUIRE(dns_parse((const uint8_t *)good, sizeof(good) - 1, &query));
	ck_assert_str_eq(query.name, "a??.Test");
	REQUIRE(load32(answer + dns_answer(&query, ns_r_noerror, 77, "", answer) - 4) == 77);
	REQUIRE(dns_answer(&query, ns_r_nxdomain, 77, "", answer) == query.size &&
		answer[3] == 0x83);
	for (size_t last = 55; last <= NS_MAXLABEL; last++) {
		memset(longest + NS_HFIXEDSZ, NS_MAXLABEL, three + 1 + last);
		longest[NS_HFIXEDSZ + three] = (uint8_t)last;
		memcpy(longest + NS_HFIXEDSZ + three + 1 + last, (uint8_t[]){ 0, 0, 1, 0, 1 }, 5);
		REQUIRE(dns_parse(longest, sizeof(longest), &query) == (last <= 61));
	}
	for (int count = 0; count < 30000; count++) {
		size_t size = sizeof(good) - 1;
		AUTO_FREE uint8_t *bad = damage(good, &size);

		REQUIRE(!dns_parse(bad, size, &query) ||
			(query.size <= size && !strpbrk(query.name, "\1\n\x80 ")));
	}
}

#define TXT_QUESTION "\0\0\x10\0\1"
#define TXT_RECORD "\xc0\x0c\0\x10\0\1\0\0\0\1\0\3\2hi"
#define A_RECORD "\xc0\x0c\0\1\0\1\0\0\0\1\0\4\x0a\0\0\1"

TEST(a_response_keeps_only_the_records_that_were_asked_for_however_it_is_damaged)
{
	static const uint8_t asked[] = "\1\2\1\0\0\1\0\0\0\0\0\0\1X" TXT_QUESTION;
	static const uint8_t heard[] =
		"\7\7\x85\xa0\0\1\0\2\0\0\0\1\1x" TXT_QUESTION TXT_RECORD A_RECORD A_RECORD;
	static const uint8_t kept[] = "\1\2\x81\x80\0\1\0\1\0\0\0\0\1X" TXT_QUESTION TXT_RECORD;
	static uint8_t answer[NS_MAXMSG];
	struct dns_query query;

	REQUIRE(dns_parse(asked, sizeof(asked) - 1, &query));
	memcpy(answer, heard, sizeof(heard));
	REQUIRE(dns_filter(&query, answer, sizeof(heard) - 1, NS_PACKETSZ) == sizeof(kept) - 1);
	ck_assert_mem_eq(answer, kept, sizeof(kept) - 1);
	for (size_t size = 0; size < sizeof(kept) - 1; size++) {
		memcpy(answer, heard, sizeof(heard));
		REQUIRE(dns_filter(&query, answer, size, NS_PACKETSZ) == query.size &&
			answer[3] == (0x80 | ns_r_servfail));
	}
	for (int count = 0; count < 30000; count++) {
		size_t size = sizeof(heard) - 1;
		AUTO_FREE uint8_t *bad = damage(heard, &size);

		memcpy(answer, bad, size);
		REQUIRE(dns_filter(&query, answer, size, NS_PACKETSZ) <= MAX(size, query.size));
	}
}

TEST(a_name_that_has_stayed_because_it_is_in_use_has_the_same_address_after_a_restore)
{
	static struct names saved;
	struct names *names = &pair.sandbox.network.names;
	char text[32];
	size_t size;

	pair_begin();
	names_enter(names, "used.test")->is_in_use = true;
	for (int number = 0; number < NAMES_MAX + 10; number++) {
		snprintf(text, sizeof(text), "%d.test", number);
		names_enter(names, text);
	}
	AUTO_FREE char *bytes = fd_read_all(pair_save(&problem), MIB, &size);
	saved = *names;
	memset(names, 0, sizeof(*names));
	SUCCEEDS(pair_load((struct iovec){ bytes, size }, &problem));
	ck_assert_str_eq(names_at(names, names_address_for(0))->text, "used.test");
	FOR_EACH (name, saved.items)
		ck_assert_str_eq(names_at(names, names_public_alias(name))->text, name->text);
}

TEST(a_hello_is_undecided_until_it_is_whole_and_then_gives_its_name)
{
	static struct buffer hello, none;
	static struct tls client;

	SUCCEEDS(tls_connect(&client, "a.test", &problem));
	SUCCEEDS(tls_pump(&client, &none, &hello, &problem));
	for (size_t size = 0; size < hello.size; size++)
		REQUIRE(sniff(hello.data, size).kind == SNIFF_PART_OF_TLS);
	ck_assert_str_eq(sniff(hello.data, hello.size).name, "a.test");
	for (int count = 0; count < 30000; count++) {
		size_t size = hello.size;
		AUTO_FREE char *bad = damage(hello.data, &size);
		struct sniff found = sniff(bad, size);

		REQUIRE(found.kind != SNIFF_TLS || memmem(bad, size, found.name, found.name_size));
	}
}

struct wires {
	struct buffer from_guest, to_server, from_server, to_guest;
	struct withheld withheld;
	struct http http;
};

static void open_wires(struct wires *wires)
{
	static const struct flow_spec spec = { .check = CHECK_SAME_NAME,
					       .port = 443,
					       .host = "a.test" };

	http_close(&wires->http);
	buffer_free(&wires->from_guest);
	buffer_free(&wires->to_server);
	static const char text[] = "secrets=K=" VALUE "\0";
	SUCCEEDS(settings_load(memcpy(malloc(sizeof(text)), text, sizeof(text)), sizeof(text),
			       &problem));
	withheld_open(&wires->withheld, &spec);
	http_open(&wires->http, &spec, 1, &wires->withheld, &wires->to_server, &wires->to_guest);
}

static int pour(struct wires *wires, struct buffer *into, const char *data, size_t size)
{
	for (size_t part; size; data += part, size -= part) {
		buffer_push(into, data, part = 1 + random_below(MIN(size, 20)));
		if (http_pump(&wires->http, &wires->from_guest, &wires->from_server, &problem) < 0)
			return -1;
	}
	return 0;
}

static size_t count_in(const struct buffer *buffer, const char *text)
{
	size_t count = 0;

	for (size_t at = 0; at + strlen(text) <= buffer->size; at++)
		count += strncasecmp(buffer->data + at, text, strlen(text)) == 0;
	return count;
}

TEST(a_damaged_request_is_refused_or_goes_out_with_one_host_and_whole_lines)
{
	static const char good[] =
		"GET /x HTTP/1.1\r\nHost: a.test\r\nA: b\r\n c\r\nXHost: evil\r\n"
		"Authorization: Basic dm1tLXNlY3JldC1LLXBsYWNlaG9sZGVy\r\n\r\n";
	size_t passed = 0;

	for (int count = 0; count < 5000; count++) {
		size_t size = strlen(good);
		AUTO_FREE char *bad = damage(good, &size);
		static struct wires wires;

		open_wires(&wires);
		pour(&wires, &wires.from_guest, bad, size);
		const struct buffer *out = &wires.to_server;
		passed += out->size != 0;
		REQUIRE(count_in(out, "\nHost:") == !!out->size &&
			count_in(out, "\nHost: a.test") == !!out->size);
		REQUIRE(count_in(out, "\r\n") == count_in(out, "\n") &&
			count_in(out, "\r\n") == count_in(out, "\r"));
	}
	REQUIRE(passed > 1000 && passed < 4500);
}

TEST_EACH(a_value_is_masked_however_the_response_is_cut_up, 200)
{
	static const char request[] = "GET / HTTP/1.1\r\n\r\n",
			  body[] = "tok-" VALUE VALUE " tok-4f";
	static struct buffer response, seen;
	static struct wires wires;

	open_wires(&wires);
	SUCCEEDS(pour(&wires, &wires.from_guest, request, strlen(request)));
	buffer_print(&response, "HTTP/1.1 200 " VALUE "\r\nTransfer-Encoding: chunked\r\n\r\n");
	for (size_t at = 0, size; at < strlen(body); at += size) {
		size = 1 + random_below(strlen(body) - at);
		buffer_print(&response, "%zx;" VALUE "\r\n%.*s\r\n", size, (int)size, body + at);
	}
	buffer_print(&response, "0\r\nTrailer: " VALUE "\r\n\r\n");
	SUCCEEDS(pour(&wires, &wires.from_server, response.data, response.size));
	buffer_push(&wires.to_guest, "", 1);
	REQUIRE(!count_in(&wires.to_guest, VALUE));
	char *at = strstr(wires.to_guest.data, "\r\n\r\n");
	for (size_t size; (size = strtoul(at, &at, 16)); at += 2 + size)
		buffer_push(&seen, at + 2, size);
	buffer_push(&seen, "", 1);
	ck_assert_str_eq(seen.data, "tok-******************************** tok-4f");
	ck_assert_str_eq(at, "\r\n\r\n");
}
