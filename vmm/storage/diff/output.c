#include "output.h"

#include <unistd.h>

#include "fd.h"
#include "helper.h"
#include "json_text.h"
#include "mentions.h"
#include "reply.h"

#define JSON_FORMAT 1
/* A patch may be this many times as large as the files, which its limit counts. */
#define PATCH_GROWTH 3

bool output_is_json(const struct output *output)
{
	return output->diff->format == VMM_DIFF_JSON || output->diff->format == VMM_DIFF_JSON_PATCH;
}

/* jansson lets DEL through. */
void output_write_ascii(FILE *file, const char *text, size_t size)
{
	for (const char *next = text; next < text + size; next++)
		if (*next >= ' ' && *next <= '~')
			putc_unlocked(*next, file);
		else
			fprintf(file, "\\u%04x", (uint8_t)*next);
}

/* Takes OBJECT, and writes it without its braces. */
static void write_members(FILE *file, json_t *object)
{
	AUTO_FREE char *text = json_dumps(object, JSON_SAFELY | JSON_COMPACT | JSON_EMBED);

	output_write_ascii(file, text, strlen(text ?: ""));
	json_decref(object);
}

int output_check(struct output *output, struct error *err)
{
	return ferror(output->file) ? fail_errno(err, "cannot write the diff") : 0;
}

int output_open(struct output *output, const struct diff_request *request,
		const struct sides *sides, struct error *err)
{
	const struct record *record = &sides->checkpoints[AFTER].record;
	const struct vmm_diff *diff = &request->diff;
	int fd = request->fds.output;

	output->file = fd_open_stream(fd);
	if (!output->file)
		return fail_errno(err, "cannot write the diff");
	output->diff = diff;
	output->sides = sides;
	output->is_raw = diff->format == VMM_DIFF_PATCH && !isatty(fd);
	output->remaining_bytes = sides->options.limit_bytes;
	if (diff->format == VMM_DIFF_PATCH)
		output->remaining_bytes =
			PATCH_GROWTH * MIN(output->remaining_bytes, UINT64_MAX / 4) + MIB;
	if (!output_is_json(output))
		return 0;
	fputc('{', output->file);
	write_members(output->file,
		      json_pack("{si so so so so}", "format", JSON_FORMAT, "sandbox",
				json_text(record->config.name), "id", json_text(record->id),
				"since", json_text(diff->since), "until", json_text(diff->until)));
	fputs(",\"changes\":[", output->file);
	return 0;
}

void output_warn(struct output *output, bool is_gap, const char *format, ...)
{
	char text[TEXT_MESSAGE_BYTES] = "";
	va_list arguments;

	va_start(arguments, format);
	text_append_safely(text, sizeof(text), format, arguments);
	va_end(arguments);
	output->is_partial |= is_gap;
	for (size_t i = 0; i < output->warning_count; i++)
		if (strcmp(output->warnings[i], text) == 0)
			return;
	char *copy = output->warning_count < OUTPUT_MAX_WARNINGS ? strdup(text) : NULL;
	if (!copy)
		return;
	output->warnings[output->warning_count++] = copy;
	fflush(output->file);
	reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0, "%s", text);
}

static json_t *json_blocks(uint64_t count)
{
	return count == COMPARER_UNCOUNTED ? json_null() : json_count(count);
}

static json_t *json_warning(const char *warning)
{
	char text[TEXT_MESSAGE_BYTES];

	mentions_unquote(text, sizeof(text), warning);
	return json_text(text);
}

static void write_json_end(const struct output *output, const struct comparer_summary *summary)
{
	const struct checkpoint *checkpoints = output->sides->checkpoints;
	json_t *warnings = json_array();

	for (size_t i = 0; i < output->warning_count; i++)
		json_array_append_new(warnings, json_warning(output->warnings[i]));
	if (output->bad_paths.text[0])
		json_array_append_new(warnings, json_text(output->bad_paths.text));
	fputs("\n],", output->file);
	write_members(output->file,
		      json_pack("{ss? s{so so so} sb sb so}", "filesystem",
				summary->is_ext4 ? "ext4" : NULL, "blocks", "size",
				json_count(LAYER_BLOCK), "changed",
				json_blocks(summary->changed_blocks), "unowned",
				json_blocks(summary->unowned_blocks), "clean",
				!checkpoints[BEFORE].unflushed && !checkpoints[AFTER].unflushed,
				"complete", !output->is_partial, "warnings", warnings));
	fputs("}\n", output->file);
}

int output_close(struct output *output, const struct comparer_summary *summary, struct error *err)
{
	if (output_is_json(output))
		write_json_end(output, summary);
	fflush(output->file);
	return output_check(output, err);
}
