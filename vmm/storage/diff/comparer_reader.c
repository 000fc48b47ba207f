#include "comparer_reader.h"

#include <string.h>

#include "text.h"

static int write_change(struct output *output, struct error *err)
{
	size_t size = output->held;

	output->held = 0;
	if (size > output->remaining_bytes)
		return fail_as(err, VMM_ERROR_GUEST,
			       "the diff passes its limit of %lu bytes; see `--max-size`",
			       output->sides->options.limit_bytes);
	output->remaining_bytes -= size;
	if (output_is_json(output)) {
		fputs(output->changes++ ? ",\n" : "\n", output->file);
		output_write_ascii(output->file, output->change, size);
	} else if (output->is_raw) {
		fwrite(output->change, 1, size, output->file);
	} else {
		text_write_escaped(output->file, output->change, size, "\t\n");
	}
	return output_check(output, err);
}

static int add_piece(struct output *output, const char *text, size_t size, bool is_last_piece,
		     struct error *err)
{
	if (!range_fits(output->held, size, sizeof(output->change))) {
		if (output->diff->format != VMM_DIFF_PATCH)
			return fail_as(err, VMM_ERROR_GUEST, "a change is too long to be written");
		if (write_change(output, err) < 0)
			return -1;
	}
	memcpy(output->change + output->held, text, size);
	output->held += size;
	return is_last_piece && output->held ? write_change(output, err) : 0;
}

/* The diff goes on for the other paths, and fails at its end. */
static void add_bad_path(struct output *output, const char *why, size_t size)
{
	struct error *err = &output->bad_paths;

	text_append(err->text, sizeof(err->text), "%s", err->text[0] ? "; " : "");
	text_append_escaped(err->text, sizeof(err->text), why, size);
	err->code = VMM_ERROR_NO_FILE;
	output->is_partial = true;
}

int comparer_read(struct output *output, const struct comparer_message *message, size_t size,
		  struct comparer_summary *summary, struct error *err)
{
	bool is_last_piece = message->kind == COMPARER_LAST_PIECE;

	switch (message->kind) {
	case COMPARER_PIECE:
	case COMPARER_LAST_PIECE:
		return add_piece(output, message->text, size, is_last_piece, err) < 0 ? -1 : 1;
	case COMPARER_WARNING:
	case COMPARER_GAP:
		output_warn(output, message->kind == COMPARER_GAP, "%.*s", (int)size,
			    message->text);
		return 1;
	case COMPARER_BAD_PATH:
		add_bad_path(output, message->text, size);
		return 1;
	case COMPARER_DONE:
		*summary = message->summary;
		return 0;
	default:
		return fail_as(err, VMM_ERROR_GUEST, "the comparer has sent a malformed message");
	}
}
