/* What a guest sees of a response from a secret's host, and when. */
#include "base64.h"
#include "http.h"
#include "secrets.h"
#include "test.h"

#define VALUE "tok-4f9c2e71b8d3"
#define STARS "****************"
#define TEXT 1 /* opcodes */
#define PING 9

enum carrier {
	UNTIL_CLOSE,
	CHUNKS,
	FRAGMENTS,
	CARRIER_COUNT,
};

struct wires {
	struct flow_spec spec;
	struct withheld withheld;
	struct buffer from_guest, to_server, from_server, to_guest;
	struct http http;
	char *secret;
};

static int receive(struct wires *wires, const char *data, size_t size)
{
	buffer_push(&wires->from_server, data, size);
	return http_pump(&wires->http, &wires->from_guest, &wires->from_server, &problem);
}

/* The guest has had the head of the response. It ends the last exchange. */
static struct wires *begin(const char *value, enum carrier carrier)
{
	static const char *const heads[] = {
		[UNTIL_CLOSE] = "HTTP/1.1 200 OK\r\n\r\n",
		[CHUNKS] = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
		[FRAGMENTS] = "HTTP/1.1 101 Switching Protocols\r\n\r\n",
	};
	static struct wires only;
	struct wires *wires = &only;

	http_close(&wires->http);
	buffer_free(&wires->to_server);
	free(wires->secret);
	SUCCEEDS(asprintf(&wires->secret, "K=%s", value));
	secrets_load((const char *[]){ wires->secret, NULL });
	withheld_open(&wires->withheld, &wires->spec);
	http_open(&wires->http, &wires->spec, 1, &wires->withheld, &wires->to_server,
		  &wires->to_guest);
	buffer_print(&wires->from_guest, "GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n");
	SUCCEEDS(receive(wires, heads[carrier], strlen(heads[carrier])));
	buffer_free(&wires->to_guest);
	return wires;
}

static void require_seen(struct wires *wires, const char *expected)
{
	buffer_push(&wires->to_guest, "", 1);
	ck_assert_str_eq(wires->to_guest.data, expected);
	buffer_free(&wires->to_guest);
}

static void pass(struct wires *wires, const char *sent, const char *seen)
{
	SUCCEEDS(receive(wires, sent, strlen(sent)));
	require_seen(wires, seen);
}

static void add_random_text(struct buffer *text, size_t size, const char *alphabet)
{
	while (size--)
		buffer_push(text, alphabet + random_below(strlen(alphabet)), 1);
}

static char *make_value(size_t size)
{
	static const char *const alphabets[] = { "0123456789abcdef",
						 "ABCxyz019-_./+=", "ab\"{}:,!\xc3\xa9",
						 "a b c d e" };
	struct buffer value = { 0 };

	add_random_text(&value, 1, "stuv");
	add_random_text(&value, size - 2, alphabets[random_below(ARRAY_LEN(alphabets))]);
	add_random_text(&value, 1, "ghijklmn");
	buffer_push(&value, "", 1);
	return value.data;
}

/* As it is, or in base64 among other bytes, in either alphabet. */
static void add_in_any_form(struct buffer *body, const char *data, size_t size)
{
	AUTO_FREE_BUFFER struct buffer among = { 0 };
	size_t start = body->size;

	if (random_below(2)) {
		buffer_push(body, data, size);
		return;
	}
	add_random_text(&among, random_below(4), "me:");
	buffer_push(&among, data, size);
	add_random_text(&among, random_below(4), ":x\xff");
	base64_encode(body, among.data, among.size);
	for (size_t at = random_below(2) ? start : body->size; at < body->size; at++)
		if (body->data[at] == '+' || body->data[at] == '/')
			body->data[at] = body->data[at] == '+' ? '-' : '_';
}

/* Right guesses of parts of both VALUES, and echoes of ECHOED unless that is NULL. */
static void make_body(struct buffer *body, char *const values[2], const char *echoed)
{
	for (int count = 0; count < 20; count++) {
		const char *guessed = values[random_below(2)];
		size_t size = random_below(strlen(guessed) - 4);

		add_random_text(body, random_below(20) ? random_below(4) : 0, " \n\"a=");
		if (!random_below(60))
			add_random_text(body, random_below(3 * MASK_REACH_BYTES), "xy,");
		add_in_any_form(body, guessed + (random_below(2) ? 0 : strlen(guessed) - size),
				size);
		add_random_text(body, 1, "#\n");
		if (echoed)
			add_in_any_form(body, echoed, strlen(echoed));
	}
}

static size_t choose_size(size_t left, size_t usual)
{
	size_t most = random_below(40) ? usual : 70000;

	return 1 + random_below(MIN(left, most));
}

static void wrap(struct buffer *wire, enum carrier carrier, const struct buffer *body)
{
	for (size_t at = 0, size; at < body->size; at += size) {
		size = choose_size(body->size - at, 9);
		if (carrier == CHUNKS)
			buffer_print(wire, "%zx\r\n", size);
		if (carrier == FRAGMENTS && !random_below(5))
			frames_write_header(wire, FRAME_FINAL | PING, 0);
		if (carrier == FRAGMENTS)
			frames_write_header(
				wire, (at ? 0 : TEXT) | (at + size == body->size ? FRAME_FINAL : 0),
				size);
		buffer_push(wire, body->data + at, size);
		buffer_print(wire, "%s", carrier == CHUNKS ? "\r\n" : "");
	}
	buffer_print(wire, "%s", carrier == CHUNKS ? "0\r\n\r\n" : "");
}

/* All that the guest gets, with a mark for each pause of the host's, however long. */
static struct buffer observe(uint64_t seed, char *const values[2], const char *secret, bool echoes)
{
	AUTO_FREE_BUFFER struct buffer body = { 0 }, wire = { 0 };
	enum carrier carrier = seed % CARRIER_COUNT;
	struct wires *wires = begin(secret, carrier);
	struct buffer seen = { 0 };

	test_seed(seed);
	make_body(&body, values, echoes ? secret : NULL);
	wrap(&wire, carrier, &body);
	for (size_t at = 0, size; at < wire.size; at += size) {
		size = choose_size(wire.size - at, 4);
		SUCCEEDS(receive(wires, wire.data + at, size));
		buffer_push(&wires->to_guest, "|", 1);
	}
	SUCCEEDS(http_end(&wires->http, false, &problem));
	REQUIRE(wires->to_guest.size > body.size);
	buffer_move(&seen, &wires->to_guest);
	return seen;
}

static void require_same_sight(uint64_t seed, char *const values[2], bool echoes)
{
	AUTO_FREE_BUFFER struct buffer one = observe(seed, values, values[0], echoes),
				       other = observe(seed, values, values[1], echoes);

	REQUIRE(one.size == other.size && memcmp(one.data, other.data, one.size) == 0);
	free(values[0]);
	free(values[1]);
}

TEST_EACH(any_two_secrets_give_the_same_bytes_at_the_same_times_whatever_parts_are_guessed, 6)
{
	for (uint64_t seed = 30 * (uint64_t)round; seed < 30 * (uint64_t)round + 30; seed++) {
		char *values[] = { make_value(24 + random_below(99)), make_value(24 + seed) };

		require_same_sight(seed, values, false);
	}
}

TEST_EACH(two_secrets_of_one_length_look_the_same_when_they_come_back_with_pauses, 6)
{
	for (uint64_t seed = 30 * (uint64_t)round; seed < 30 * (uint64_t)round + 30; seed++) {
		size_t size = seed % 29 ? 24 + seed : GATEWAY_MAX_SECRET_BYTES;

		require_same_sight(seed, (char *[]){ make_value(size), make_value(size) }, true);
	}
}

TEST_EACH(a_line_with_no_end_comes_whole_and_little_of_it_is_held, 10)
{
	struct wires *wires = begin(VALUE, UNTIL_CLOSE);
	AUTO_FREE_BUFFER struct buffer sent = { 0 }, expected = { 0 };

	while (sent.size < 20 * MASK_REACH_BYTES) {
		int gap = (int)random_below(20);

		buffer_print(&sent, "%.*s" VALUE, gap, "tok-4f9c2e71b8d:tok-");
		buffer_print(&expected, "%.*s" STARS, gap, "tok-4f9c2e71b8d:tok-");
	}
	for (size_t at = 0, size; at < sent.size; at += size) {
		size = 1 + random_below(MIN(sent.size - at, 9000));
		SUCCEEDS(receive(wires, sent.data + at, size));
		REQUIRE(at + size - wires->to_guest.size < 2 * MASK_REACH_BYTES);
	}
	SUCCEEDS(http_end(&wires->http, false, &problem));
	REQUIRE(wires->to_guest.size == expected.size);
	ck_assert_mem_eq(wires->to_guest.data, expected.data, expected.size);
}

TEST(an_event_goes_at_once_and_an_unfinished_line_waits)
{
	struct wires *wires = begin(VALUE, UNTIL_CLOSE);

	pass(wires, "data: tok-4f\n\n", "data: tok-4f\n\n");
	pass(wires, "data: t", "");
	pass(wires, "ok-4f9c2e71b8d3\r\rid", "data: " STARS "\r\r");
	SUCCEEDS(http_end(&wires->http, false, &problem));
	require_seen(wires, "id");
}

TEST(a_response_that_is_cut_short_or_that_the_guest_has_ended_keeps_its_last_line_back)
{
	struct wires *wires = begin(VALUE, CHUNKS);

	pass(wires, "6\r\ntok-4f\r\n", "");
	SUCCEEDS(http_end(&wires->http, true, &problem));
	require_seen(wires, "");
	wires = begin(VALUE, UNTIL_CLOSE);
	pass(wires, "tok-4f", "");
	FAILS_WITH(http_end(&wires->http, true, &problem), "hung up first");
	require_seen(wires, "");
	wires = begin(VALUE, FRAGMENTS);
	pass(wires, "\x01\x06tok-4f", "");
	SUCCEEDS(http_end(&wires->http, false, &problem));
	require_seen(wires, "");
}

TEST(a_websocket_message_goes_as_soon_as_it_is_whole_and_is_masked_across_its_fragments)
{
	struct wires *wires = begin(VALUE, FRAGMENTS);

	pass(wires, "\x81\x05hello", "\x81\x05hello");
	pass(wires, "\x82\x10tok-4f9c", "\x82\x10");
	pass(wires, "2e71b8d3", STARS);
	pass(wires, "\x01\x0a>\ntok-4f9c", "\x01\x02>\n");
	pass(wires, "\x89\x10" VALUE, "\x89\x10" STARS);
	pass(wires,
	     "\x80\x08"
	     "2e71b8d3",
	     "\x80\x10" STARS);
}

TEST(a_frame_that_could_hide_a_secret_is_an_error)
{
	static const char *const frames[] = { "\xc1\x01x", "\x81\x81keys.", "\x80\x01x",
					      "\x09\x01x", "\x01\x01x\x81\x01y" };

	FOR_EACH (frame, frames)
		FAILS_WITH(receive(begin(VALUE, FRAGMENTS), *frame, strlen(*frame)), "WebSocket");
}

TEST(a_value_is_covered_where_it_overlaps_itself_and_without_the_spaces_at_its_ends)
{
	pass(begin("abcdabcdab", UNTIL_CLOSE), "abcdabcdabcdab\n", "**************\n");
	pass(begin(" " VALUE " ", UNTIL_CLOSE), VALUE "\n", STARS "\n");
}
