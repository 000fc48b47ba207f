/* The routes for a sandbox's diff, audit log and report. The last two outlive the sandbox. */
#include <sys/mman.h>
#include <unistd.h>

#include "auth.h"
#include "clock.h"
#include "fd.h"
#include "reply.h"

#define MAX_SPOOLS 4
#define MAX_DIFF_BYTES (64 * MIB)
#define MAX_WARNINGS_BYTES (3 * KIB) /* proxies refuse long headers */
#define LINK_MS 60000

/*
 * A diff or report is made in memory before it is sent, so that a failure can still set the status.
 */
struct spool {
	struct server *server;
	int fd;
};

#define AUTO_CLOSE_SPOOL __attribute__((cleanup(close_spool)))

static int open_spool(struct spool *spool, struct server *server, struct error *err)
{
	*spool = (struct spool){ server, -1 };
	if (atomic_fetch_add(&server->spools, 1) >= MAX_SPOOLS)
		return fail_as(err, HTTP_STATUS_TOO_MANY_REQUESTS,
			       "%d diffs and reports are under way, which is the limit",
			       MAX_SPOOLS);
	spool->fd = memfd_create("spool", MFD_CLOEXEC);
	return spool->fd < 0 ? fail_errno(err, "cannot make a file in memory") : 0;
}

static void close_spool(struct spool *spool)
{
	fd_close(&spool->fd);
	atomic_fetch_sub(&spool->server->spools, 1);
}

static int send_spool(struct call *call, const struct spool *spool, const char *headers,
		      struct error *err)
{
	char buffer[64 * KIB];
	uint64_t offset = 0;

	http_begin(call->http, HTTP_STATUS_OK, headers, (uint64_t)lseek(spool->fd, 0, SEEK_END));
	for (ssize_t size; (size = fd_read_at(spool->fd, buffer, sizeof(buffer), offset)) > 0;
	     offset += (size_t)size)
		http_write(call->http, buffer, (size_t)size);
	return http_end(call->http, err);
}

static int read_diff(const struct call *call, struct vmm_diff *diff, struct texts *paths,
		     struct texts *excluded, struct error *err)
{
	static const char *const formats[] = { [VMM_DIFF_LIST] = "list",
					       [VMM_DIFF_STAT] = "stat",
					       [VMM_DIFF_PATCH] = "patch",
					       [VMM_DIFF_JSON] = "json",
					       [VMM_DIFF_JSON_PATCH] = "json-patch" };
	const struct http *http = call->http;

	FOR_EACH_PAIR (parameter, &http->parameters) {
		bool is_path = strcmp(parameter->name, "path") == 0;

		if ((is_path || strcmp(parameter->name, "exclude") == 0) &&
		    texts_add(is_path ? paths : excluded, err, "%s", parameter->value) < 0)
			return -1;
	}
	*diff = (struct vmm_diff){ sizeof(*diff), http_parameter(http, "since"),
				   .paths = paths->items, .exclude = excluded->items,
				   .limit_bytes = MAX_DIFF_BYTES };
	if (reply_read_count(call, "verbatim", 0, 1, &diff->verbatim, err) < 0)
		return -1;
	for (; diff->format < ARRAY_LEN(formats); diff->format++)
		if (strcmp(formats[diff->format], http_parameter(http, "format") ?: "json") == 0)
			return 0;
	return fail_as(err, HTTP_STATUS_BAD_REQUEST,
		       "format is json, json-patch, list, stat or patch");
}

/* A warning is one line with no control character. Those that do not fit are left out. */
static void add_warning_header(void *headers, const char *message)
{
	char *end = strchr(headers, '\0');

	if (!text_append(headers, MAX_WARNINGS_BYTES, "Vmm-Warning: %s\r\n", message))
		*end = '\0';
}

int audit_send_diff(struct call *call, struct error *err)
{
	AUTO_FREE_TEXTS struct texts paths = { 0 }, excluded = { 0 };
	AUTO_CLOSE_SPOOL struct spool spool;
	char headers[MAX_WARNINGS_BYTES + 512] = "";
	struct vmm_diff diff;

	if (open_spool(&spool, call->server, err) < 0 ||
	    read_diff(call, &diff, &paths, &excluded, err) < 0)
		return -1;
	diff.warn = add_warning_header;
	diff.warn_context = headers;
	bool is_partial = LIBVMM(err, vmm_diff, call->sandbox.handle, &diff, spool.fd) < 0;
	if (is_partial && (err->code != VMM_ERROR_GUEST || lseek(spool.fd, 0, SEEK_END) <= 0))
		return -1;
	text_append(headers, sizeof(headers), "%sVmm-Diff: %s\r\n",
		    diff.format >= VMM_DIFF_JSON ? REPLY_DATA_HEADERS("application/json")
						 : REPLY_DATA_HEADERS("text/plain; charset=utf-8"),
		    is_partial ? "partial" : "whole");
	return send_spool(call, &spool, headers, err);
}

struct reading {
	struct http *http;
	uint64_t to_skip;
};

static void begin_log(struct http *http)
{
	if (!http->status)
		http_begin(http, HTTP_STATUS_OK, REPLY_DATA_HEADERS("application/jsonl"),
			   HTTP1_NO_LENGTH);
}

static bool send_line(void *context, const char *line)
{
	struct reading *reading = context;

	if (reading->to_skip) {
		reading->to_skip--;
		return true;
	}
	begin_log(reading->http);
	http_write(reading->http, line, strlen(line));
	http_write(reading->http, "\n", 1);
	return !ferror(reading->http->peer->out);
}

/* libvmm calls a malformed name invalid, but to a client it is a sandbox that was not found. */
static int hide_cause(const struct call *call, struct error *err)
{
	return err->code == VMM_ERROR_INVALID || err->code == VMM_ERROR_NOT_FOUND
		       ? fail_as(err, HTTP_STATUS_NOT_FOUND,
				 "the sandbox %.80s was not found, nor a log of it", call->operand)
		       : -1;
}

int audit_send_log(struct call *call, struct error *err)
{
	struct reading reading = { call->http, 0 };

	if (reply_read_count(call, "after", 0, INT64_MAX, &reading.to_skip, err) < 0)
		return -1;
	if (LIBVMM(err, vmm_logs, call->operand, 0, send_line, &reading) < 0)
		return hide_cause(call, err);
	begin_log(call->http);
	return http_end(call->http, err);
}

/* The operand has no slash, so is never taken for a directory. The page has its own policy too. */
int audit_send_report(struct call *call, struct error *err)
{
	AUTO_CLOSE_SPOOL struct spool spool;

	if (open_spool(&spool, call->server, err) < 0)
		return -1;
	if (LIBVMM(err, vmm_report, call->operand, spool.fd, NULL, NULL) < 0)
		return hide_cause(call, err);
	return send_spool(
		call, &spool,
		REPLY_HEADERS(
			"text/html; charset=utf-8") "Content-Security-Policy: sandbox "
						    "allow-scripts; frame-ancestors 'self'\r\n",
		err);
}

static bool stop_reading(void *context, const char *line)
{
	(void)context;
	(void)line;
	return false;
}

/* Makes a signed link to the report, since an iframe cannot send the key. */
int audit_link_report(struct call *call, struct error *err)
{
	char until[32], ticket[AUTH_TOKEN_BYTES];

	if (LIBVMM(err, vmm_logs, call->operand, 0, stop_reading, NULL) < 0)
		return hide_cause(call, err);
	snprintf(until, sizeof(until), "%lu", clock_wall_ms() + LINK_MS);
	auth_make_token(call->server, AUTH_REPORT, call->operand, until, ticket);
	return reply_json(call, HTTP_STATUS_CREATED,
			  json_pack("{so}", "url",
				    json_sprintf("/vmm/sandboxes/%s/report?ticket=%s",
						 call->operand, ticket)),
			  err);
}

static void note_key(void *answer, const char *key)
{
	json_object_set_new(answer, "key", json_string(key));
}

int audit_send_key(struct call *call, struct error *err)
{
	json_auto_t *answer = json_object();

	return LIBVMM(err, vmm_audit_key, note_key, answer)
		       ?: reply_json(call, HTTP_STATUS_OK, json_incref(answer), err);
}
