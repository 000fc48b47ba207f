#include "copy_log.h"

#include "rpc.h"

static char texts[COPY_RESULT_MAX_LINES][INVENTORY_HEX_BYTES + INVENTORY_PATH_BYTES + 32];
static const char *lines[COPY_RESULT_MAX_LINES + 1];
static size_t line_count;

void copy_log_add_file(const struct inventory_file *file)
{
	char hex[INVENTORY_HEX_BYTES];

	if (line_count == COPY_RESULT_MAX_LINES)
		return;
	snprintf(texts[line_count], sizeof(*texts), "%s%s %lu %s",
		 file->digest.lacks_holes ? "sparse:" : "",
		 inventory_to_hex(file->digest.hash, hex), file->digest.size, file->path);
	lines[line_count] = texts[line_count];
	line_count++;
}

static int send_contents(const struct copy_request *copy, uint64_t task,
			 struct copy_contents contents, struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, (struct api_listener){ 0 });
	return rpc_call(&rpc, REQUEST(copy_result_request, copy->to, task, contents), err) < 0 &&
			       err->code == VMM_ERROR_HOST
		       ? -1
		       : 0;
}

int copy_log_send(const struct copy_request *copy, uint64_t task,
		  const struct inventory_summary *summary, struct error *err)
{
	char hex[INVENTORY_HEX_BYTES];

	return send_contents(copy, task,
			     (struct copy_contents){ summary->files, summary->bytes,
						     inventory_to_hex(summary->hash, hex),
						     .lines = lines },
			     err);
}

void copy_log_send_failure(const struct copy_request *copy, uint64_t task, enum copy_cause cause,
			   const struct error *why)
{
	struct error ignored;

	send_contents(copy, task, (struct copy_contents){ .failure = why->text, .cause = cause },
		      &ignored);
}
