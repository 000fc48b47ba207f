/* What vmm serve reads: a client's requests and forms, and a guest's answers and files. */
#include <sys/socket.h>
#include <unistd.h>

#include "answer.h"
#include "clock.h"
#include "entry.h"
#include "fd.h"
#include "fuzz.h"
#include "http.h"
#include "multipart.h"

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
		FOR_EACH_PAIR (header, &http.headers)
			HOLDS(!strpbrk(header->name, "\r\n:") && !strpbrk(header->value, "\r\n"));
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

static void read_answer(struct input *input)
{
	static struct answer answer;
	uint64_t total = 0;
	const char *data;
	ssize_t size;

	answer = (struct answer){ .source = read_some, .context = input };
	if (answer_read_head(&answer, &problem) < 0)
		return;
	for (const char *line = answer.headers; *line; line = strstr(line, "\r\n") + 2)
		HOLDS(line[0] > ' ' &&
		      strcspn(line, "\r\n") == (size_t)(strstr(line, "\r\n") - line) &&
		      strncasecmp(line, "Content-Length:", strlen("Content-Length:")) != 0);
	while ((size = answer_read(&answer, &data, &problem)) > 0)
		total += (uint64_t)size;
	HOLDS(size < 0 ? total <= answer.length
		       : answer.length == ANSWER_NO_LENGTH || total == answer.length);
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
	static void (*const readers[])(struct input *) = { read_requests, read_form, read_answer,
							   read_entry };
	size_t which = take_below(input, ARRAY_LEN(readers));

	piece_bytes = 1 + take(input, 1);
	readers[which](input);
}
