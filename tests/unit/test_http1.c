/* The shared HTTP/1 reader. Each case must hold with every version of llhttp from 8.1 on. */
#include <ctype.h>

#include "http1.h"
#include "test.h"
#include "text.h"

#define GET "GET / HTTP/1.1\r\n"
#define POST "POST / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define CAPACITY KIB

static struct http1_reader reader;

/* Gives "START|NAME=VALUE>BODY", and then "$" and what is left if the message has ended. */
static const char *read_in_steps(const char *text, size_t step)
{
	static char head[CAPACITY], seen[4 * CAPACITY];
	const char *end = text + strlen(text);

	seen[0] = '\0';
	http1_expect(&reader, text_after(text, "HTTP/") ? HTTP_RESPONSE : HTTP_REQUEST, head,
		     sizeof(head));
	for (int event = HTTP1_HEAD; event != HTTP1_END && (event != HTTP1_MORE || text < end);) {
		struct iovec input = { (void *)text, MIN(step, (size_t)(end - text)) }, body;

		event = http1_read(&reader, &input, &body, &problem);
		text = input.iov_base;
		if (event < 0)
			return "refused";
		if (event == HTTP1_HEAD) {
			text_append(seen, sizeof(seen), "%s", reader.head);
			FOR_EACH_HEADER (header, &reader)
				text_append(seen, sizeof(seen), "|%s=%s", header.name,
					    header.value);
			text_append(seen, sizeof(seen), ">");
		}
		if (event == HTTP1_BODY)
			text_append(seen, sizeof(seen), "%.*s", (int)body.iov_len,
				    (char *)body.iov_base);
		if (event == HTTP1_END)
			text_append(seen, sizeof(seen), "$%s", text);
	}
	return seen;
}

static void reads_as(const char *text, const char *expected)
{
	static const size_t steps[] = { 1, 2, 7, SIZE_MAX };

	FOR_EACH (step, steps)
		ck_assert_str_eq(read_in_steps(text, *step), expected);
}

TEST(a_message_reads_the_same_however_it_is_cut_up)
{
	reads_as(GET "A:  b \t\r\nEmpty:\r\nC: \xe9\r\n\r\nnext", "/|A=b|Empty=|C=\xe9>$next");
	reads_as(POST "Content-Length: 2\r\n\r\nhinext", "/|Content-Length=2>hi$next");
	reads_as("HTTP/1.1 200\r\nContent-Length: 0\r\n\r\nnext", "|Content-Length=0>$next");
}

TEST(chunk_extensions_and_trailers_are_dropped)
{
	reads_as(POST CHUNKED "1;a=b\r\nh\r\n1\r\ni\r\n0\r\nHost: other\r\n\r\nnext",
		 "/|Transfer-Encoding=chunked>hi$next");
}

TEST(a_head_may_have_bare_line_feeds_and_a_target_may_have_utf8)
{
	reads_as("GET /\xc3\xa9?q=\xc3\xa9 HTTP/1.1\nA: b\nEmpty:\n\nnext",
		 "/\xc3\xa9?q=\xc3\xa9|A=b|Empty=>$next");
	reads_as("HTTP/1.0 200 OK\nA: b\r\n\nhi\n", "OK|A=b>hi\n");
}

TEST(a_request_to_upgrade_keeps_its_body)
{
	reads_as(POST "Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nhinext",
		 "/|Connection=upgrade|Upgrade=h2c|Content-Length=2>hi$next");
}

TEST(some_responses_have_no_body_whatever_their_headers_say)
{
	reads_as("HTTP/1.1 101 S\r\n\r\nnext", "S>$next");
	reads_as("HTTP/1.1 199 I\r\nContent-Length: 2\r\n\r\nnext", "I|Content-Length=2>$next");
	reads_as("HTTP/1.1 204 N\r\n" CHUNKED "next", "N|Transfer-Encoding=chunked>$next");
	reads_as("HTTP/1.1 304 N\r\nContent-Length: 2\r\n\r\nnext", "N|Content-Length=2>$next");
	reader.answers_head = true;
	reads_as(OK "Content-Length: 2\r\n\r\nnext", "OK|Content-Length=2>$next");
	REQUIRE(reader.length == 2 && !reader.may_have_body);
}

TEST(only_a_response_with_no_length_ends_with_its_connection)
{
	static const char *const cut_short[] = { OK, OK CHUNKED, OK "Content-Length: 2\r\n\r\nh" };

	reads_as(OK "\r\nhi", "OK>hi");
	REQUIRE(http1_ends_at_eof(&reader) && !reader.keeps_alive);
	FOR_EACH (text, cut_short) {
		read_in_steps(*text, SIZE_MAX);
		REQUIRE(!http1_ends_at_eof(&reader));
	}
}

TEST(what_two_parsers_could_read_differently_is_refused)
{
	static const char *const texts[] = {
		"GET /a\tb HTTP/1.1\r\n\r\n",
		"\xc3GET / HTTP/1.1\r\n\r\n",
		"INVENTED / HTTP/1.1\r\n\r\n",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
		GET " A: b\r\n\r\n",
		GET "A: b\rC: d\r\n\r\n",
		GET "A:\rC: d\r\n\r\n",
		GET "A: b\r\n\rX",
		GET "A: \x7f\r\n\r\n",
		POST "Content-Length : 1\r\n\r\nx",
		POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx",
		POST "Content-Length: 1\r\n" CHUNKED "0\r\n\r\n",
		POST "Transfer-Encoding: gzip\r\n\r\n",
		POST "Transfer-Encoding: chunked\r\n x\r\n\r\n0\r\n\r\n",
		POST CHUNKED "1\nx\n0\n\n",
		POST CHUNKED "1\r\nxYY0\r\n\r\n",
		OK "Content-Length: 18446744073709551615\r\n\r\n",
		"HTTP/1.1 20 OK\r\n\r\n",
		"HTTP/1.1 200 \x1b\r\n\r\n",
	};

	FOR_EACH (text, texts) {
		reads_as(*text, "refused");
		REQUIRE(problem.code == HTTP_STATUS_BAD_REQUEST);
	}
}

TEST(a_name_is_a_token)
{
	for (int byte = 1; byte <= UINT8_MAX; byte++) {
		char text[64] = "";

		text_append(text, sizeof(text), GET "a%cb: c\r\n\r\n", byte);
		ck_assert_int_eq(strcmp(read_in_steps(text, SIZE_MAX), "refused") != 0,
				 isalnum(byte) || strchr(":!#$%&'*+-.^_`|~", byte));
	}
}

TEST(a_head_a_trailer_and_a_chunk_extension_have_a_limit)
{
	static const char *const starts[] = { "GET /", GET "A: ", POST CHUNKED "0\r\nA: ",
					      POST CHUNKED "1;" };

	FOR_EACH (start, starts) {
		char text[2 * CAPACITY] = "";

		memset(stpcpy(text, *start), 'a', CAPACITY + 1);
		reads_as(text, "refused");
		REQUIRE(problem.code == HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
	}
}

TEST(a_chunk_has_its_size_in_hexadecimal_and_an_empty_one_is_not_sent)
{
	static const struct {
		bool is_chunked;
		const char *data, *sent;
	} cases[] = { { true, "0123456789", "a\r\n0123456789\r\n" },
		      { true, "", "" },
		      { false, "hi", "hi" } };

	FOR_EACH (one, cases) {
		struct http1_frame frame;
		char sent[32] = "";

		http1_frame(&frame, one->is_chunked, one->data, strlen(one->data));
		FOR_EACH (part, frame.parts)
			strncat(sent, part->iov_base, part->iov_len);
		ck_assert_str_eq(sent, one->sent);
	}
}
