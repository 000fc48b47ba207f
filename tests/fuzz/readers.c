/* What a comparer or a converter that has been taken over sends to its parent. */
#include <unistd.h>

#include "comparer_reader.h"
#include "converter_reader.h"
#include "fd.h"
#include "fuzz.h"
#include "reply.h"

#define LIMIT_BYTES 512

__typeof__(reply_text) __wrap_reply_text;

static void check_text(const char *text, size_t size, const char *allowed)
{
	for (size_t i = 0; i < size; i++)
		HOLDS(((uint8_t)text[i] >= ' ' && text[i] != 0x7f) ||
		      (text[i] && strchr(allowed, text[i])));
}

/* The warnings are checked where the output keeps them. */
int __wrap_reply_text(int socket, enum reply_kind kind, uint64_t value, const char *format, ...)
{
	(void)socket, (void)kind, (void)value, (void)format;
	return 0;
}

static void play_comparer(struct input *input)
{
	static struct comparer_message message;
	static struct sides sides = { .options.limit_bytes = LIMIT_BYTES };
	static struct output output;
	AUTO_CLOSE int file = fd_holding("", 0);
	const struct diff_request request = { .diff.format =
						      take_below(input, VMM_DIFF_JSON_PATCH + 1),
					      .fds.output = file };
	struct comparer_summary summary = { 0 };
	size_t size;

	memset(&output, 0, offsetof(struct output, change));
	output.warning_count = 0;
	output.bad_paths.text[0] = '\0';
	WORKS(output_open(&output, &request, &sides, &problem));
	output.is_raw = false; /* It is as if the patch went to a terminal. */
	for (int result = 1; input->left && result > 0;) {
		message.kind = take_below(input, COMPARER_BAD_PATH + 2);
		struct iovec text = take_piece(input);
		size = MIN(text.iov_len, sizeof(message.text));
		memcpy(message.text, text.iov_base, size);
		result = comparer_read(&output, &message, size, &summary, &problem);
	}
	WORKS(output_close(&output, &summary, &problem));
	fclose(output.file);
	AUTO_FREE char *written = fd_read_all(file, GIB, &size);
	check_text(written, size, "\t\n");
	check_text(output.bad_paths.text, strlen(output.bad_paths.text), "");
	for (size_t i = 0; i < output.warning_count; i++) {
		check_text(output.warnings[i], strlen(output.warnings[i]), "");
		free(output.warnings[i]);
	}
}

static void play_converter(struct input *input)
{
	AUTO_CLOSE int file = file_holding(take_piece(input));
	AUTO_FREE_IMAGE struct image found = { 0 };
	struct converter_message message;

	if (converter_read_settings(file, &found, &problem) == 0)
		HOLDS(!found.settings.kernel || image_names_kernel(found.settings.kernel));
	take_into(input, &message, sizeof(message));
	if (converter_check_message(&message, &problem) == 0)
		HOLDS(message.disk < 2 && memchr(message.err.text, '\0', sizeof(message.err.text)));
}

void fuzz_one(struct input *input)
{
	(take(input, 1) & 1 ? play_converter : play_comparer)(input);
}
