#include "request.h"

#include <string.h>

#include "fd.h"
#include "message.h"

#define MAX_REQUEST_BYTES (32 * MIB)

int request_send(int socket, struct request request, struct error *err)
{
	const struct request_type *type = request.type;
	const struct control opening = { .kind = type->number };
	AUTO_FREE char *text = NULL;
	size_t size;

	if (fields_write(type->fields, request.body, &text, &size, err) < 0)
		return -1;
	AUTO_CLOSE int file = fd_holding(text, size);
	int fds[1 + REQUEST_MAX_FDS] = { file };
	memcpy(fds + 1, request_fds(request), type->fd_count * sizeof(int));
	if (file < 0 ||
	    message_send(socket, &opening, sizeof(opening), fds, 1 + type->fd_count) < 0)
		return fail_errno(err, "cannot send the request");
	return 0;
}

/* FDS has the file with the fields, and then the request's own descriptors, which this takes. */
static int decode(const struct request_type *type, int *fds, struct request *request,
		  struct error *err)
{
	size_t size;

	if (!type)
		return fail(err, "this release of vmm does not know its kind");
	request->body = calloc(1, MAX(type->size, 1));
	if (!request->body)
		return fail(err, "out of memory");
	request->type = type;
	for (size_t i = 0; i < type->fd_count; i++)
		request_fds(*request)[i] = fd_take(&fds[1 + i]);
	request->text = fd_read_all(fds[0], MAX_REQUEST_BYTES, &size);
	if (!request->text)
		return fail_errno(err, "cannot read it");
	return fields_read(type->fields, request->body, request->text, size, err) < 0 ? -1 : 0;
}

int request_receive(int socket, const struct request_type *const *types, struct request *request,
		    struct error *err)
{
	int fds[1 + REQUEST_MAX_FDS], result = 0;
	struct control opening;

	*request = (struct request){ 0 };
	if (message_receive(socket, &opening, sizeof(opening), fds, ARRAY_LEN(fds)) ==
	    sizeof(opening)) {
		while (*types && (*types)->number != opening.kind)
			types++;
		result = decode(*types, fds, request, err) < 0 ? -1 : 1;
	}
	FOR_EACH (fd, fds)
		fd_close(fd);
	if (result < 0)
		error_prefix(err, "%s cannot follow the request: ", program_invocation_short_name);
	return result;
}

void request_free(struct request *request)
{
	if (!request->type)
		return;
	fields_free(request->type->fields, request->body);
	for (size_t i = 0; i < request->type->fd_count; i++)
		fd_close(&request_fds(*request)[i]);
	free(request->body);
	free(request->text);
	*request = (struct request){ 0 };
}
