/* GET and POST of /files. The bytes pass through, and nothing of them is kept on the host. */
#include <zlib.h>

#include "clock.h"
#include "multipart.h"
#include "reply.h"

#define CHUNK_BYTES (64 * KIB)
#define MAX_FILES 10000
#define GZIP_WINDOW (16 + MAX_WBITS)

int transfer_download(struct call *call, struct error *err)
{
	const struct vmm_file_options options = { .action = VMM_FILE_READ,
						  .path = http_parameter(call->http, "path") };
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	char buffer[CHUNK_BYTES];
	size_t size;

	if (files_open(call, options, &file, err) < 0)
		return -1;
	do {
		if (LIBVMM(err, vmm_file_read, file, buffer, sizeof(buffer), &size) < 0)
			return -1;
		if (!call->http->status)
			http_begin(call->http, HTTP_STATUS_OK,
				   REPLY_DATA_HEADERS(
					   "application/octet-stream") "Content-Disposition: "
								       "attachment\r\n",
				   HTTP1_NO_LENGTH);
		http_write(call->http, buffer, size);
	} while (size && !ferror(call->http->peer->out));
	return http_end(call->http, err);
}

struct upload {
	struct call *call;
	uint64_t total;
	bool is_compressed, has_ended;
	z_stream inflater;
	uint8_t compressed[CHUNK_BYTES];
	struct multipart form;
};

static void close_upload(struct upload *upload)
{
	if (upload->is_compressed)
		inflateEnd(&upload->inflater);
}

static int check_size(const struct call *call, uint64_t size, struct error *err)
{
	uint64_t most = call->server->options.max_upload_bytes;

	return size > most
		       ? fail_as(err, HTTP_STATUS_PAYLOAD_TOO_LARGE,
				 "the upload is too large; the server's limit is %lu bytes", most)
		       : 0;
}

static ssize_t read_plain(struct upload *upload, void *data, size_t capacity, struct error *err)
{
	struct http *http = upload->call->http;

	return http_read(http, data, capacity, clock_after_ms(http->peer->timeout_ms), err);
}

static ssize_t read_gzip(struct upload *upload, void *data, size_t capacity, struct error *err)
{
	z_stream *inflater = &upload->inflater;

	inflater->next_out = data;
	inflater->avail_out = (unsigned)capacity;
	for (;;) {
		/* Several members may follow each other. */
		if (upload->has_ended && inflater->avail_in)
			upload->has_ended = inflateReset(inflater) != Z_OK;
		int result = inflate(inflater, Z_NO_FLUSH);

		upload->has_ended = result == Z_STREAM_END;
		if (result < 0 ? result != Z_BUF_ERROR : result == Z_NEED_DICT)
			break;
		if (inflater->avail_out < capacity)
			return (ssize_t)(capacity - inflater->avail_out);
		if (inflater->avail_in)
			continue;
		ssize_t size = read_plain(upload, upload->compressed, CHUNK_BYTES, err);
		if (size < 0 || (!size && upload->has_ended))
			return size;
		if (!size)
			break;
		inflater->next_in = upload->compressed;
		inflater->avail_in = (unsigned)size;
	}
	return fail_as(err, HTTP_STATUS_BAD_REQUEST, "the upload is not whole gzip");
}

static ssize_t read_body(void *context, void *data, size_t capacity, struct error *err)
{
	struct upload *upload = context;
	ssize_t size =
		(upload->is_compressed ? read_gzip : read_plain)(upload, data, capacity, err);

	upload->total += (uint64_t)MAX(size, 0);
	return size < 0 || check_size(upload->call, upload->total, err) < 0 ? -1 : size;
}

static int write_file(struct upload *upload, const char *path, bool is_part, json_t *written,
		      struct error *err)
{
	const struct vmm_file_options options = { .action = VMM_FILE_WRITE, .path = path };
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	const struct vmm_file_info *info;
	char *buffer = upload->form.buffer;
	const char *data = buffer;
	ssize_t size;

	if (files_open(upload->call, options, &file, err) < 0)
		return -1;
	while ((size = is_part ? multipart_read(&upload->form, &data, err)
			       : read_body(upload, buffer, sizeof(upload->form.buffer), err)) > 0)
		if (LIBVMM(err, vmm_file_write, file, data, (size_t)size) < 0)
			return -1;
	if (size < 0 || LIBVMM(err, vmm_file_next, file, &info) < 0)
		return -1;
	json_array_append_new(written, json_pack("{so ss so}", "name",
						 json_text(strrchr(info->path, '/') + 1), "type",
						 "file", "path", json_text(info->path)));
	return LIBVMM(err, vmm_file_next, file, &info);
}

static int write_form(struct upload *upload, const char *path, json_t *written, struct error *err)
{
	const char *type = http_header(upload->call->http, "Content-Type");
	int result = multipart_open(&upload->form, type, read_body, upload, err);
	char name[PATH_MAX];
	ssize_t rest;

	while (result == 0 && (result = multipart_next(&upload->form, name, err)) > 0) {
		if (json_array_size(written) == (path ? 1 : MAX_FILES))
			return fail_as(err, HTTP_STATUS_PAYLOAD_TOO_LARGE,
				       "a form may have %d files, or one if the URL has a path",
				       MAX_FILES);
		result = write_file(upload, path ?: name, true, written, err);
	}
	if (result == 0 && !json_array_size(written))
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "the form has no file");
	while (result == 0 && (rest = read_body(upload, name, sizeof(name), err)))
		result = (int)MIN(rest, 0);
	return result;
}

static int check_upload(const struct call *call, const char *encoding, struct error *err)
{
	const struct http *http = call->http;

	if (encoding && strcasecmp(encoding, "gzip") != 0)
		return fail_as(err, HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE,
			       "an upload is plain or gzip");
	FOR_EACH_HEADER (header, &http->request)
		if (strncasecmp(header.name, "X-Metadata-", strlen("X-Metadata-")) == 0)
			return fail_as(err, HTTP_STATUS_NOT_IMPLEMENTED,
				       "vmm serve keeps no metadata with a file");
	return http->request.length == HTTP1_NO_LENGTH
		       ? 0
		       : check_size(call, http->request.length, err);
}

int transfer_upload(struct call *call, struct error *err)
{
	__attribute__((cleanup(close_upload))) struct upload upload = { .call = call };
	const char *encoding = http_header(call->http, "Content-Encoding");
	const char *path = http_parameter(call->http, "path");
	json_auto_t *written = json_array();

	if (check_upload(call, encoding, err) < 0)
		return -1;
	if (encoding && inflateInit2(&upload.inflater, GZIP_WINDOW) != Z_OK)
		return fail(err, "out of memory");
	upload.is_compressed = encoding;
	int result = http_has_type(call->http, "multipart/form-data")
			     ? write_form(&upload, path, written, err)
			     : write_file(&upload, path, false, written, err);
	return result ?: reply_json(call, HTTP_STATUS_OK, json_incref(written), err);
}
