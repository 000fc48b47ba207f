/* The tools read_file and write_file. */
#include <sodium.h>

#include "excerpt.h"
#include "mcp.h"

static int read_encoding(const struct tool_call *call, bool *is_base64, struct error *err)
{
	const char *encoding = "text";

	if (member_text(call->arguments, "encoding", &encoding, err) < 0)
		return -1;
	*is_base64 = strcmp(encoding, "base64") == 0;
	return *is_base64 || strcmp(encoding, "text") == 0
		       ? 0
		       : fail(err, "encoding is text or base64");
}

static int open_file(const struct tool_call *call, enum vmm_file_action action, uint64_t offset,
		     struct vmm_file **file, struct error *err)
{
	struct vmm_file_options options = { sizeof(options), action, .offset = offset,
					    .timeout_ms = call->server->timeout_ms,
					    .cancel_socket = (uint64_t)call->cancel };

	return member_needed_text(call->arguments, "path", &options.path, err)
		       ?: LIBVMM(err, vmm_file_open, call->server->sandbox, &options, file);
}

static int write_bytes(FILE *out, const uint8_t *data, size_t size, bool is_base64,
		       struct error *err)
{
	size_t capacity = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
	AUTO_FREE char *text = is_base64 ? malloc(capacity) : NULL;

	if (!is_base64)
		text_write_escaped(out, data, size, EXCERPT_KEPT);
	else if (text)
		fputs(sodium_bin2base64(text, capacity, data, size, sodium_base64_VARIANT_ORIGINAL),
		      out);
	else
		return fail(err, "out of memory");
	return 0;
}

int tool_read_file(struct tool_call *call, struct error *err)
{
	size_t limit = call->server->result_bytes, size = 0, more = 1;
	AUTO_FREE uint8_t *data = malloc(limit + 1);
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	const struct vmm_file_info *info;
	uint64_t offset = 0;
	bool is_base64;

	if (!data)
		return fail(err, "out of memory");
	if (read_encoding(call, &is_base64, err) < 0 ||
	    member_count(call->arguments, "offset", INT64_MAX, &offset, err) < 0 ||
	    open_file(call, VMM_FILE_READ, offset, &file, err) < 0 ||
	    LIBVMM(err, vmm_file_next, file, &info) < 0)
		return -1;
	for (; more && size <= limit; size += more)
		if (LIBVMM(err, vmm_file_read, file, data + size, limit + 1 - size, &more) < 0)
			return -1;
	size_t shown = MIN(size, limit);
	/* Do not cut a UTF-8 character in two. */
	while (!is_base64 && shown < size && limit - shown < 3 && shown > 1 &&
	       (data[shown] & 0xc0) == 0x80)
		shown--;
	if (write_bytes(call->text, data, shown, is_base64, err) < 0)
		return -1;
	if (shown < size)
		fprintf(call->text, "\n[... cut here, of %lu bytes; go on with offset %lu]\n",
			info->size_bytes, offset + shown);
	return 0;
}

static int store(struct tool_call *call, const void *data, size_t size, struct error *err)
{
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	const struct vmm_file_info *info;

	if (open_file(call, VMM_FILE_WRITE, 0, &file, err) < 0 ||
	    LIBVMM(err, vmm_file_write, file, data, size) < 0 ||
	    LIBVMM(err, vmm_file_next, file, &info) < 0)
		return -1;
	fprintf(call->text, "Wrote %zu bytes to ", size);
	text_write_escaped(call->text, info->path, strlen(info->path), "");
	return LIBVMM(err, vmm_file_next, file, &info);
}

int tool_write_file(struct tool_call *call, struct error *err)
{
	const char *text = NULL;
	struct iovec bytes;
	bool is_base64;

	if (read_encoding(call, &is_base64, err) < 0 ||
	    member_text(call->arguments, "content", &text, err) < 0)
		return -1;
	if (!text)
		return fail(err, "content is missing");
	if (!is_base64)
		return store(call, text, strlen(text), err);
	int result = member_bytes(call->arguments, "content", &bytes, err)
			     ?: store(call, bytes.iov_base, bytes.iov_len, err);
	free(bytes.iov_base);
	return result;
}
