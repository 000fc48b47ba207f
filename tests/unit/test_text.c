/* What people type, and what they are shown. */
#include "test.h"

#include <sys/socket.h>

#include "fd.h"
#include "ipv4.h"
#include "message.h"
#include "quantity.h"
#include "supervisor_protocol.h"
#include "text.h"
#include "text_stream.h"

#define REFUSED UINT64_MAX

struct example {
	const char *text;
	uint64_t value;
};

/* clang-format off */
static const struct example sizes[] = {
	{ "512", 512 * MIB }, { "512M", 512 * MIB }, { "512m", 512 * MIB }, { "512MiB", 512 * MIB },
	{ "1.5G", 1536 * MIB }, { "2GB", 2 * GIB }, { "2 GB", 2 * GIB }, { ".5g", 512 * MIB },
	{ "0.1k", 103 }, { "", REFUSED }, { ".", REFUSED }, { "G", REFUSED }, { "-1", REFUSED },
	{ "1e9", REFUSED }, { "1.2.3", REFUSED }, { "1G1M", REFUSED }, { "0x10", REFUSED },
	{ "16777216T", REFUSED }, { "99999999999999999999b", REFUSED },
};

static const struct example durations[] = {
	{ "30", 30000 }, { "30s", 30000 }, { "500ms", 500 }, { "5m", 300000 }, { "1h30m", 5400000 },
	{ "0.5", 500 }, { "7d", 604800000 }, { "0", 0 }, { "0.0001", 1 }, { "1h30", REFUSED },
	{ "", REFUSED }, { "s", REFUSED }, { "-5", REFUSED }, { "5 parsecs", REFUSED },
	{ "9999999999999999d", REFUSED },
};
/* clang-format on */

TEST_EACH(sizes_are_read_as_people_type_them, ARRAY_LEN(sizes))
{
	uint64_t value;

	ck_assert_uint_eq(quantity_parse_size(sizes[round].text, MIB, &value) ? value : REFUSED,
			  sizes[round].value);
}

TEST_EACH(durations_are_read_as_people_type_them, ARRAY_LEN(durations))
{
	uint64_t value;

	ck_assert_uint_eq(quantity_parse_duration(durations[round].text, &value) ? value : REFUSED,
			  durations[round].value);
}

TEST(an_address_needs_its_prefix_length)
{
	static const char *const wrong[] = { "10.0.0.2", "10.0.0.2/", "10.0.0.2/33",
					     "10.0.2/8", "::1/8",     "1.1.1.1/8 x" };
	struct ipv4_network network;

	REQUIRE(ipv4_parse_network("10.0.0.2/20", &network));
	REQUIRE(network.address == 0x0a000002 && network.mask == 0xfffff000);
	REQUIRE(ipv4_parse_network("1.1.1.1/0", &network) && network.mask == 0);
	FOR_EACH (text, wrong)
		REQUIRE(!ipv4_parse_network(*text, &network));
}

TEST(escaping_keeps_letters_and_disarms_the_rest)
{
	static const char raw[] =
		"caf\xc3\xa9 \x1b[2J\n\xc2\x9b\xe2\x80\xae\xe2\x80\xac\xc0\xaf\xff";
	char safe[128] = "";

	text_append_escaped(safe, sizeof(safe), raw, strlen(raw));
	ck_assert_str_eq(
		safe,
		"caf\xc3\xa9 \\x1b[2J\\x0a\\xc2\\x9b\\xe2\\x80\\xae\\xe2\\x80\\xac\\xc0\\xaf\\xff");
}

TEST(escaping_twice_changes_nothing_more)
{
	for (int i = 0; i < 2000; i++) {
		char raw[40], once[100] = "", twice[200] = "";

		random_fill(raw, sizeof(raw));
		text_append_escaped(once, 1 + random_below(sizeof(once)), raw, sizeof(raw));
		text_append_escaped(twice, sizeof(twice), once, strlen(once));
		REQUIRE(strcmp(once, twice) == 0 && !strpbrk(once, "\x1b\r\n\x7f"));
	}
}

TEST(a_request_reaches_the_supervisor_unchanged)
{
	struct create_request sent = {
		.config = { .append = "", .memory_bytes = UINT64_MAX },
		.command.arguments = (const char *[]){ "", "command.user=x\n", NULL },
	};
	struct request request;
	int ends[2];

	make_sockets(SOCK_SEQPACKET, ends);
	SUCCEEDS(request_send(ends[0], REQUEST_OF(create_request, &sent), &problem));
	REQUIRE(request_receive(ends[1], supervisor_request_types, &request, &problem) == 1);
	REQUIRE(request.type == &create_request_type);
	const struct create_request *seen = request.body;
	REQUIRE(!seen->config.kernel && !seen->config.disks && !seen->command.user);
	REQUIRE(!seen->config.append[0] && seen->config.memory_bytes == UINT64_MAX);
	REQUIRE(!seen->command.arguments[0][0] && !seen->command.arguments[2]);
	ck_assert_str_eq(seen->command.arguments[1], "command.user=x\n");
	request_free(&request);
}

TEST(a_request_with_an_unknown_member_or_number_is_refused)
{
	struct control opening = { .kind = create_request_type.number };
	int ends[2], file = file_holding("config.gpu=1\0", 14);
	struct request request;

	make_sockets(SOCK_SEQPACKET, ends);
	SUCCEEDS(message_send(ends[0], &opening, sizeof(opening), &file, 1));
	FAILS_WITH(request_receive(ends[1], supervisor_request_types, &request, &problem),
		   "it has config.gpu");
	request_free(&request);
	opening.kind = 1000;
	SUCCEEDS(message_send(ends[0], &opening, sizeof(opening), &file, 1));
	FAILS_WITH(request_receive(ends[1], supervisor_request_types, &request, &problem),
		   "does not know its kind");
}

TEST(a_stream_keeps_its_text_whole_after_each_write)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *out = text_stream_open(&text, &size);

	REQUIRE(out && !text[0] && !size);
	for (size_t count = 1; count < 5000; count++) {
		fprintf(out, "%c", 'a');
		REQUIRE(size == count && strlen(text) == count && ftell(out) == (long)count);
	}
	REQUIRE(!ferror(out));
}
