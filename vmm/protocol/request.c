/* A request travels in a file, since a command line can be larger than a message. */
#include <string.h>

#include "fd.h"
#include "message.h"
#include "supervisor_protocol.h"

#define MAX_REQUEST_BYTES (32 * MIB)

static const struct field request_fields[] = {
	CONFIG_FIELDS(request),
	FIELD(request, config.host_environment),
	FIELD(request, config.copy_verbatim),
	FIELD(request, command.arguments),
	FIELD(request, command.timeout_ms),
	FIELD(request, command.rows),
	FIELD(request, command.columns),
	FIELD(request, command.keep_input),
	FIELD(request, command.attributes),
	FIELD(request, copy.source),
	FIELD(request, copy.destination),
	FIELD(request, copy.user),
	FIELD(request, copy.limit_bytes),
	FIELD(request, copy.timeout_ms),
	FIELD(request, copy.make_parents),
	FIELD(request, copy.exclude),
	FIELD(request, copy.verbatim),
	FIELD(request, file.action),
	FIELD(request, file.path),
	FIELD(request, file.destination),
	FIELD(request, file.user),
	FIELD(request, file.offset),
	FIELD(request, file.depth),
	FIELD(request, file.timeout_ms),
	FIELD(request, image.limit_bytes),
	FIELD(request, image.jail),
	FIELD(request, image.if_older_than_ms),
	FIELD(request, image.stall_timeout_ms),
	FIELD(request, image.pull_base),
	FIELD(request, image.timeout_ms),
	FIELD(request, image.is_root),
	FIELD(request, diff.since),
	FIELD(request, diff.until),
	FIELD(request, diff.paths),
	FIELD(request, diff.exclude),
	FIELD(request, diff.format),
	FIELD(request, diff.verbatim),
	FIELD(request, diff.export_directory),
	FIELD(request, diff.limit_bytes),
	FIELD(request, diff.timeout_ms),
	FIELD(request, diff.jail),
	FIELD(request, contents.files),
	FIELD(request, contents.bytes),
	FIELD(request, contents.digest),
	FIELD(request, contents.lines),
	FIELD(request, contents.failure),
	FIELD(request, contents.cause),
	FIELD(request, source),
	FIELD(request, tag),
	FIELD(request, id),
	FIELD(request, task),
	FIELD(request, signal),
	FIELD(request, grace_ms),
	FIELD(request, flags),
	FIELD(request, protocol),
	FIELD(request, port),
	{ 0 },
};

const char *const request_host_variables[] = { "http_proxy",
					       "HTTP_PROXY",
					       "https_proxy",
					       "HTTPS_PROXY",
					       "all_proxy",
					       "ALL_PROXY",
					       "no_proxy",
					       "NO_PROXY",
					       "SSL_CERT_FILE",
					       "SSL_CERT_DIR",
					       "CURL_CA_BUNDLE",
					       "REQUESTS_CA_BUNDLE",
					       "NODE_EXTRA_CA_CERTS",
					       NULL };

const struct field stats_fields[] = {
	FIELD(vmm_stats, uptime_ms),
	FIELD(vmm_stats, cpu_ms),
	FIELD(vmm_stats, memory_bytes),
	FIELD(vmm_stats, disk_bytes),
	FIELD(vmm_stats, disk_read_bytes),
	FIELD(vmm_stats, disk_written_bytes),
	FIELD(vmm_stats, net_received_bytes),
	FIELD(vmm_stats, net_sent_bytes),
	FIELD(vmm_stats, tasks),
	FIELD(vmm_stats, oom_kills),
	FIELD(vmm_stats, refused_forks),
	{ 0 },
};

const struct field task_info_fields[] = {
	FIELD(vmm_task_info, id),
	FIELD(vmm_task_info, command),
	FIELD(vmm_task_info, background),
	FIELD(vmm_task_info, terminal),
	FIELD(vmm_task_info, started_at_ms),
	FIELD(vmm_task_info, ended_at_ms),
	FIELD(vmm_task_info, status),
	{ 0 },
};

const struct field inheritance_fields[] = { FIELD(vmm_config, host_environment), { 0 } };

int request_send(int socket, const struct request *request, const int *fds, struct error *err)
{
	const struct order order = { .kind = request->kind };
	AUTO_FREE char *text = NULL;
	size_t size;

	if (fields_write(request_fields, request, &text, &size, err) < 0)
		return -1;
	AUTO_CLOSE int file = fd_holding(text, size);
	int all[1 + REQUEST_FD_COUNT] = { file };
	for (int i = 0; i < REQUEST_FD_COUNT; i++)
		all[1 + i] = fds ? fds[i] : -1;
	if (file < 0 || message_send(socket, &order, sizeof(order), all, ARRAY_LEN(all)) < 0)
		return fail_errno(err, "cannot send the request");
	return 0;
}

int request_receive(int socket, struct request *request, struct error *err)
{
	int all[1 + REQUEST_FD_COUNT];
	struct order order = { 0 };
	size_t size;
	ssize_t received = message_receive(socket, &order, sizeof(order), all, ARRAY_LEN(all));
	AUTO_CLOSE int file = all[0];

	*request = (struct request){ .kind = order.kind };
	for (int i = 0; i < REQUEST_FD_COUNT; i++)
		request->fds[i] = all[1 + i];
	if (received != sizeof(order))
		return 0;
	request->text = fd_read_all(file, MAX_REQUEST_BYTES, &size);
	if (!request->text)
		return fail_errno(err, "cannot read the request");
	if (fields_read(request_fields, request, request->text, size, err) < 0)
		return fail_within(err, "the supervisor cannot follow the request: ");
	return 1;
}

void request_free(struct request *request)
{
	fields_free(request_fields, request);
	free(request->text);
	request->text = NULL;
	FOR_EACH (fd, request->fds)
		fd_close(fd);
}

bool request_has_writable(const char *const *items)
{
	FOR_EACH_TEXT (item, items)
		if (strcmp(strrchr(*item, ':') ?: "", ":ro") != 0)
			return true;
	return false;
}
