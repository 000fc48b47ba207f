#include "parse.h"

#include <string.h>
#include <unistd.h>

#include "http1.h"

#define MAX_INTERIM_RESPONSES 100

static struct port_message message;

static void send_message(port_send_fn *send, enum port_kind kind, struct iovec data)
{
	message.kind = kind;
	if (data.iov_len)
		memcpy(message.data, data.iov_base, data.iov_len);
	send(&message, PORT_MESSAGE_BYTES(data.iov_len));
}

static void send_head(port_send_fn *send, const struct http1_reader *reader)
{
	char *end = message.data;

	FOR_EACH_HEADER (header, reader)
		end = stpcpy(stpcpy(end, header.name) + 1, header.value) + 1;
	message.kind = PORT_HEAD;
	message.status = reader->parser.status_code;
	message.length = reader->length;
	send(&message, PORT_MESSAGE_BYTES((size_t)(end - message.data)));
}

static bool fill(int fd, struct iovec *input, port_send_fn *send)
{
	static char buffer[sizeof(message.data)];
	ssize_t size = read(fd, buffer, sizeof(buffer));

	*input = (struct iovec){ buffer, (size_t)MAX(size, 0) };
	if (size <= 0)
		send_message(send, PORT_EOF, *input);
	return size > 0;
}

/* Reads one response, final or interim, and returns its status. */
static int parse_one(int fd, struct iovec *input, bool is_head, port_send_fn *send,
		     struct error *err)
{
	static char head[PORT_MAX_HEAD_BYTES];
	struct http1_reader reader = { .answers_head = is_head };
	struct iovec body;

	http1_expect(&reader, HTTP_RESPONSE, head, sizeof(head));
	for (;;) {
		int event = http1_read(&reader, input, &body, err);
		int status = reader.parser.status_code;

		if (event < 0)
			return fail_within(err, "is not HTTP/1: ");
		if (event == HTTP1_END)
			return status;
		if (event == HTTP1_HEAD && status / 100 == 1 && status != 101)
			continue;
		if (event == HTTP1_HEAD)
			send_head(send, &reader);
		else if (event == HTTP1_BODY)
			send_message(send, PORT_BODY, body);
		else if (!fill(fd, input, send))
			return http1_ends_at_eof(&reader) ? status : fail(err, "is cut short");
	}
}

int port_parse(int fd, bool is_head, port_send_fn *send, struct error *err)
{
	struct iovec input = { 0 };
	int status = 100;

	for (int count = 0; status / 100 == 1 && status != 101; count++) {
		if (count > MAX_INTERIM_RESPONSES)
			return fail(err, "has too many interim responses");
		if ((status = parse_one(fd, &input, is_head, send, err)) < 0)
			return -1;
	}
	for (; status == 101 && (input.iov_len || fill(fd, &input, send)); input.iov_len = 0)
		send_message(send, PORT_BODY, input);
	send_message(send, PORT_END, (struct iovec){ 0 });
	return 0;
}
