/* What the server reads, in pieces of any size. */
#include <unistd.h>

#include "fd.h"
#include "multipart.h"
#include "parse.h"
#include "port_response.h"
#include "test.h"
#include "text_stream.h"

struct source {
	const char *next;
	size_t left, most;
};

static ssize_t read_some(void *context, void *data, size_t capacity, struct error *err)
{
	struct source *source = context;
	size_t wanted = 1 + random_below(source->most),
	       size = MIN(MIN(wanted, capacity), source->left);

	(void)err;
	memcpy(data, source->next, size);
	source->next += size;
	source->left -= size;
	return (ssize_t)size;
}

/* Mostly the starts of delimiters. */
static size_t make_content(char *content, size_t most)
{
	size_t size = 0;

	for (size_t end = random_below(most); size < end;) {
		size_t count = random_below(strlen("\r\n--edge"));

		size = (size_t)((char *)mempcpy(content + size, "\r\n--edge", count) - content);
		content[size++] = "\0x\r-"[random_below(4)];
	}
	return size;
}

TEST_EACH(the_files_of_a_form_come_whole_however_it_is_cut, 40)
{
	static char contents[3][200000];
	static struct multipart form;
	AUTO_FREE char *text = NULL;
	char name[PATH_MAX];
	size_t sizes[3], total;
	FILE *out = text_stream_open(&text, &total);

	fputs("a preamble\r\n--edge\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nno file",
	      out);
	for (int i = 0; i < 3; i++) {
		sizes[i] = make_content(contents[i], round % 2 ? 20 : 150000);
		fprintf(out,
			"\r\n--edge\r\nContent-Disposition: form-data; filename=\"%%22%d\"\r\n\r\n",
			i);
		fwrite(contents[i], 1, sizes[i], out);
	}
	fputs("\r\n--edge--", out);
	fclose(out);
	struct source source = { text, total, round % 2 ? 5 : 100000 };
	SUCCEEDS(multipart_open(&form, "multipart/form-data; boundary=\"edge\"", read_some, &source,
				&problem));
	for (int i = 0; i < 3; i++) {
		const char *data;
		size_t done = 0;

		REQUIRE(multipart_next(&form, name, &problem) == 1 && name[0] == '"' &&
			name[1] == '0' + i);
		for (ssize_t size; (size = multipart_read(&form, &data, &problem));
		     done += (size_t)size)
			REQUIRE(size > 0 && memcmp(data, contents[i] + done, (size_t)size) == 0);
		REQUIRE(done == sizes[i]);
	}
	REQUIRE(multipart_next(&form, name, &problem) == 0);
}

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

/* Each response, and its headers and body as they are forwarded, or a word of why it is not. */
static const char *const responses[][2] = {
	{ "HTTP/1.0 200 OK\r\nA: b\r\nConnection: close\r\n\r\nto the end", "A: b\r\nto the end" },
	{ "HTTP/1.1 200\nContent-Length: 2 \n\nhi, and more", "hi" },
	{ "HTTP/1.1 103 Soon\nA: b\n\nHTTP/1.1 200 OK\nC:d\n\n", "C: d\r\n" },
	{ CHUNKED "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nT: v\r\n\r\nmore", "ab0123456789" },
	{ "HTTP/1.1 101 Go\r\nUpgrade: x\r\n\r\nraw", "Upgrade: x\r\nraw" },
	{ "", "cut short" },
	{ OK "Content-Length: 3\r\n\r\nhi", "cut short" },
	{ CHUNKED "2\r\nhi\r\n", "cut short" },
	{ CHUNKED "fffffffffffffffff\r\n", "not HTTP" },
	{ OK "Content-Length: -1\r\n\r\n", "not HTTP" },
	{ OK "Content-Length : 1\r\n\r\n", "not HTTP" },
	{ OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "not HTTP" },
	{ OK "A: b\rC: d\r\n\r\n", "not HTTP" },
};

static struct port_response response;
static char forwarded[256];

static void forward(const void *bytes, size_t size)
{
	const struct port_message *message = bytes;

	size -= PORT_MESSAGE_BYTES(0);
	REQUIRE(port_response_add(&response, message, size));
	if (message->kind == PORT_HEAD)
		snprintf(forwarded, sizeof(forwarded), "%.200s", response.headers);
	if (message->kind == PORT_BODY)
		strncat(forwarded, message->data, size);
}

TEST_EACH(a_ports_response_is_framed_anew_or_refused, ARRAY_LEN(responses))
{
	AUTO_CLOSE int fd = fd_holding(responses[round][0], strlen(responses[round][0]));

	response = (struct port_response){ 0 };
	lseek(fd, 0, SEEK_SET);
	int result = port_parse(fd, false, forward, &problem);
	if (round < 5)
		REQUIRE(result == 0 && response.has_ended &&
			strcmp(forwarded, responses[round][1]) == 0);
	else
		FAILS_WITH(result, responses[round][1]);
}

static bool add(enum port_kind kind, uint32_t status, const char *data, size_t size)
{
	static struct port_message message;

	message = (struct port_message){ kind, status, .length = 2 };
	memcpy(message.data, data, size);
	return port_response_add(&response, &message, size);
}

#define STARTS(kind, status, data) \
	(response = (struct port_response){ 0 }, add(kind, status, data, sizeof(data) - 1))

TEST(a_parser_that_is_taken_over_cannot_forge_a_second_response)
{
	REQUIRE(!STARTS(PORT_BODY, 0, "x") && !STARTS(PORT_END, 0, "") && !STARTS(9, 0, ""));
	REQUIRE(!STARTS(PORT_HEAD, 100, "") && !STARTS(PORT_HEAD, 600, ""));
	REQUIRE(!STARTS(PORT_HEAD, 200, "A\0b\r\nC: d\0") && !STARTS(PORT_HEAD, 200, "A:\0b\0"));
	REQUIRE(!STARTS(PORT_HEAD, 200, "A\0") && !STARTS(PORT_HEAD, 200, "A\0b"));
	REQUIRE(STARTS(PORT_HEAD, 200, "content-length\0x\0") && !response.headers[0]);
	REQUIRE(!add(PORT_HEAD, 200, "", 0) && add(PORT_BODY, 0, "h", 1));
	REQUIRE(!add(PORT_END, 0, "", 0) && !add(PORT_BODY, 0, "i!", 2));
}
