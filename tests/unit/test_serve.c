/* What the server reads, in pieces of any size. */
#include "answer.h"
#include "multipart.h"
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

/* Each answer, and its headers and body as they are passed on, or a word of why it is not. */
static const char *const answers[][2] = {
	{ "HTTP/1.0 200 OK\r\nA: b\r\nConnection: close\r\n\r\nto the end", "A: b\r\nto the end" },
	{ "HTTP/1.1 200\nContent-Length: 2 \n\nhi, and more", "hi" },
	{ "HTTP/1.1 103 Soon\nA: b\n\nHTTP/1.1 200 OK\nC:d\n\n", "C: d\r\n" },
	{ "HTTP/1.1 200 OK\nContent-Length: 1\nTransfer-Encoding: chunked\n\n"
	  "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nT: v\r\n\r\nmore",
	  "ab0123456789" },
	{ "", "cut short" },
	{ "HTTP/1.1 200 OK\nContent-Length: 3\n\nhi", "cut short" },
	{ "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nhi\n", "cut short" },
	{ "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\nffffffffffffffff\n", "chunk" },
	{ "HTTP/1.1 200 OK\nContent-Length: -1\n\n", "length" },
	{ "HTTP/1.1 200 OK\nA: b\n folded\n\n", "header" },
	{ "HTTP/1.1 200 OK\nContent-Length : 1\n\n", "header" },
	{ "HTTP/1.1 200 OK\nA: b\rC: d\n\n", "not HTTP" },
	{ "HTTP/1.1 600 OK\n\n", "not HTTP" },
};

TEST_EACH(a_ports_answer_is_framed_anew_or_refused, ARRAY_LEN(answers))
{
	struct source source = { answers[round][0], strlen(answers[round][0]), 7 };
	static struct answer answer;
	const char *data;
	char passed[256];

	answer = (struct answer){ .source = read_some, .context = &source };
	ssize_t size = answer_read_head(&answer, &problem);
	char *end = stpcpy(passed, answer.headers);
	while (size >= 0 && (size = answer_read(&answer, &data, &problem)) > 0)
		*(end = mempcpy(end, data, (size_t)size)) = '\0';
	if (round < 4)
		REQUIRE(size == 0 && strcmp(passed, answers[round][1]) == 0);
	else
		FAILS_WITH(size, answers[round][1]);
}
