/* Sends the comparer's output and warnings to its parent. */
#include <string.h>
#include <unistd.h>

#include "compare.h"
#include "jail_child.h"
#include "text.h"

#define PATH_SHOWN 500

static struct comparer_message message;
static bool is_ending_change;
static uint64_t warnings;
static bool has_gap, has_unsent_gap;

void send_message(enum comparer_message_kind kind, const void *data, size_t size)
{
	message.kind = kind;
	memcpy(message.text, data, size);
	jail_write(&message, offsetof(struct comparer_message, text) + size);
}

static ssize_t send_pieces(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, sizeof(message.text));
		bool is_last = is_ending_change && done + piece == size;
		send_message(is_last ? COMPARER_LAST_PIECE : COMPARER_PIECE, text + done, piece);
		is_ending_change &= !is_last;
	}
	return (ssize_t)size;
}

FILE *parent_open_output(void)
{
	static char buffer[sizeof(message.text)];
	FILE *out =
		must_have(fopencookie(NULL, "w", (cookie_io_functions_t){ .write = send_pieces }));

	setvbuf(out, buffer, _IOFBF, sizeof(buffer));
	return out;
}

/* Each is sent at once, so that a crash loses none that has been found. */
void parent_end_change(FILE *out)
{
	is_ending_change = true;
	fflush(out);
	if (is_ending_change)
		send_message(COMPARER_LAST_PIECE, "", 0);
	is_ending_change = false;
}

__attribute__((format(printf, 2, 0))) static void send_text(enum comparer_message_kind kind,
							    const char *format, va_list arguments)
{
	char text[TEXT_MESSAGE_BYTES] = "";

	has_gap |= kind == COMPARER_GAP;
	if (kind != COMPARER_BAD_PATH && ++warnings > COMPARER_MAX_WARNINGS) {
		has_unsent_gap |= kind == COMPARER_GAP;
		return;
	}
	text_append_safely(text, sizeof(text), format, arguments);
	send_message(kind, text, strlen(text));
}

void send_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	send_text(COMPARER_WARNING, format, arguments);
	va_end(arguments);
}

void send_gap(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	send_text(COMPARER_GAP, format, arguments);
	va_end(arguments);
}

bool parent_has_gap(void)
{
	return has_gap;
}

void send_bad_path(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	send_text(COMPARER_BAD_PATH, format, arguments);
	va_end(arguments);
}

void send_damage(const struct side *side, const char *path, errcode_t code)
{
	send_gap("the %sfile system is damaged (%s) at %.*s", side->is_after ? "" : "earlier ",
		 error_message(code), PATH_SHOWN, path);
}

void send_done(const struct comparer_summary *summary)
{
	char text[64] = "";

	if (warnings > COMPARER_MAX_WARNINGS) {
		text_append(text, sizeof(text), "and %lu more like these",
			    warnings - COMPARER_MAX_WARNINGS);
		send_message(has_unsent_gap ? COMPARER_GAP : COMPARER_WARNING, text, strlen(text));
	}
	send_message(COMPARER_DONE, summary, sizeof(*summary));
	_exit(EXIT_SUCCESS);
}

void send_failure(const char *text)
{
	struct error err;

	error_set(&err, 0, "%s", text);
	jail_fail(&err);
}

void *must_have(void *memory)
{
	if (!memory)
		send_failure("the comparer has run out of memory");
	return memory;
}

/* The capacity is always the next power of two, so it need not be stored. */
void *must_grow(void *items, size_t count, size_t item_size)
{
	return count & (count - 1) ? items
				   : must_have(reallocarray(items, 2 * count ?: 1, item_size));
}
