/* HTTP with a secret in it, both ways and cut up anyhow. The guest must never see the value. */
#include "http.h"
#include "fuzz.h"

#define VALUE "tok-4f9c2e71b8d3"

void fuzz_prepare(void)
{
	static const char text[] = "secrets=K=" VALUE "\0deny=evil.test\0forward_login=u:p\0";

	WORKS(settings_load(copy_exactly((struct iovec){ (void *)text, sizeof(text) }),
			    sizeof(text), &problem));
}

void fuzz_one(struct input *input)
{
	const struct flow_spec spec = { .check = (uint8_t)take_below(input, CHECK_SAME_NAME + 1),
					.route = (uint8_t)take_below(input, ROUTE_COUNT),
					.port = 443,
					.host = "a.test" };
	AUTO_FREE_BUFFER struct buffer from_guest = { 0 }, from_server = { 0 }, to_guest = { 0 },
				       to_server = { 0 };
	struct http http = { 0 };
	struct withheld withheld;
	int result = 0;

	withheld_open(&withheld, &spec);
	http_open(&http, &spec, 1, &withheld, &to_server, &to_guest);
	while (input->left && result == 0) {
		uint64_t what = take_below(input, 4);
		struct iovec piece = what < 2 ? take_piece(input) : (struct iovec){ 0 };

		if (piece.iov_len)
			buffer_push(what ? &from_server : &from_guest, piece.iov_base,
				    piece.iov_len);
		if (what == 2)
			buffer_push(&from_server, VALUE, strlen(VALUE));
		result = http_pump(&http, &from_guest, &from_server, &problem);
	}
	if (result == 0)
		result = http_end(&http, false, &problem);
	/* A server could spell it with the header of a WebSocket frame, which is no payload. */
	HOLDS(!to_guest.size || http.is_upgraded ||
	      !memmem(to_guest.data, to_guest.size, VALUE, strlen(VALUE)));
	if (result < 0)
		http_explain(&http, &problem);
	http_close(&http);
	withheld_close(&withheld);
}
