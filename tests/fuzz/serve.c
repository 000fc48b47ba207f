/*
 * What vmm serve reads: a client's requests and forms, and vmm-port's messages. And what that
 * reads.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "entry.h"
#include "fd.h"
#include "fuzz.h"
#include "http.h"
#include "multipart.h"
#include "parse.h"
#include "port_response.h"

static size_t piece_bytes;

static ssize_t read_some(void *context, void *data, size_t capacity, struct error *err)
{
	struct input *input = context;
	size_t size = MIN(MIN(piece_bytes, capacity), input->left);

	(void)err;
	HOLDS(capacity);
	take_into(input, data, size);
	return (ssize_t)size;
}

static void read_requests(struct input *input)
{
	static struct peer peer;
	static struct http http;
	char body[256];
	int ends[2];

	make_sockets(SOCK_STREAM, ends);
	WORKS(write(ends[1], input->next, input->left));
	WORKS(shutdown(ends[1], SHUT_WR));
	WORKS(peer_open(&peer, ends[0], NULL, 1));
	for (ssize_t size = 0; size == 0 && http_receive(&http, &peer, &problem) > 0;) {
		FOR_EACH_HEADER (header, &http.request)
			HOLDS(!strpbrk(header.name, "\r\n:") && !strpbrk(header.value, "\r\n"));
		HOLDS(!strpbrk(http.target, "\r\n "));
		http_decode_target(&http, &problem);
		while ((size = http_read(&http, body, piece_bytes, CLOCK_NEVER, &problem)) > 0)
			continue;
	}
	peer_close(&peer, false);
	close(ends[1]);
}

static void read_form(struct input *input)
{
	static struct multipart form;
	char name[PATH_MAX];
	const char *data;

	WORKS(multipart_open(&form, "boundary=B", read_some, input, &problem));
	while (multipart_next(&form, name, &problem) > 0)
		while (multipart_read(&form, &data, &problem) > 0)
			continue;
}

static struct port_response response;
static bool is_valid;

static void check_message(const void *message, size_t size)
{
	is_valid = is_valid && !response.has_ended &&
		   port_response_add(&response, message, size - PORT_MESSAGE_BYTES(0));
	if (!is_valid)
		return;
	for (const char *line = response.headers; *line; line = strstr(line, "\r\n") + 2)
		HOLDS(line[0] > ' ' &&
		      strcspn(line, "\r\n") == (size_t)(strstr(line, "\r\n") - line) &&
		      strncasecmp(line, "Content-Length:", strlen("Content-Length:")) != 0);
	HOLDS(response.received <= response.length);
}

static void read_response(struct input *input)
{
	AUTO_CLOSE int fd = fd_holding(input->next, input->left);

	response = (struct port_response){ .is_head = piece_bytes == 1 };
	is_valid = true;
	WORKS(lseek(fd, 0, SEEK_SET));
	if (port_parse(fd, response.is_head, check_message, &problem) == 0)
		HOLDS(response.has_ended || !is_valid);
}

static void read_messages(struct input *input)
{
	static struct port_message message;

	response = (struct port_response){ 0 };
	for (is_valid = true; is_valid && input->left;) {
		size_t size = PORT_MESSAGE_BYTES(take(input, 2));

		take_into(input, &message, size);
		check_message(&message, size);
	}
}

static void read_entry(struct input *input)
{
	static struct entry entry;

	take_into(input, &entry.head, sizeof(entry.head));
	int size = entry_measure(&entry, &problem);
	if (size < 0)
		return;
	take_into(input, entry.texts, (size_t)size);
	if (entry_parse(&entry, &problem) == 0)
		HOLDS(entry.info.link + strlen(entry.info.link) < entry.texts + size);
}

void fuzz_one(struct input *input)
{
	static void (*const readers[])(struct input *) = { read_requests, read_form, read_response,
							   read_entry, read_messages };
	size_t which = take_below(input, ARRAY_LEN(readers));

	piece_bytes = 1 + take(input, 1);
	readers[which](input);
}
