#include "routes.h"

#include "reply.h"

/* clang-format off */
static const struct route about_sandboxes[] = {
	{ "GET",    "/health",                      reply_nothing,                 NEED_NOTHING, BODY_JSON },
	{ "POST",   "/sandboxes",                   create_sandbox,           NEED_KEY,     BODY_JSON },
	{ "POST",   "/v2/sandboxes",                create_sandbox,           NEED_KEY,     BODY_JSON },
	{ "GET",    "/sandboxes",                   list_running,             NEED_KEY,     BODY_JSON },
	{ "GET",    "/v2/sandboxes",                list_sandboxes,           NEED_KEY,     BODY_JSON },
	{ "GET",    "/sandboxes/*",                 list_one,                 NEED_SANDBOX, BODY_JSON },
	{ "DELETE", "/sandboxes/*",                 lifecycle_kill,                NEED_SANDBOX, BODY_JSON },
	{ "GET",    "/sandboxes/*/metrics",         metrics_of_sandbox,       NEED_SANDBOX, BODY_JSON },
	{ "POST",   "/sandboxes/*/timeout",         lifecycle_timeout,             NEED_LOCK,    BODY_JSON },
	{ "POST",   "/sandboxes/*/pause",           lifecycle_pause,               NEED_LOCK,    BODY_JSON },
	{ "POST",   "/sandboxes/*/resume",          lifecycle_connect,             NEED_LOCK,    BODY_JSON },
	{ "POST",   "/sandboxes/*/connect",         lifecycle_connect,             NEED_LOCK,    BODY_JSON },
	{ "POST",   "/v2/sandboxes/*/connect",      lifecycle_connect,             NEED_LOCK,    BODY_JSON },
	{ "POST",   "/sandboxes/*/fork",            create_forks,             NEED_LOCK,    BODY_JSON },
	{ "PUT",    "/sandboxes/*/network",         egress_update,            NEED_SANDBOX, BODY_JSON },
	{ "POST",   "/sandboxes/*/snapshots",       templates_snapshot,       NEED_LOCK,    BODY_JSON },
	{ "GET",    "/snapshots",                   templates_list_snapshots, NEED_KEY,     BODY_JSON },
	{ "DELETE", "/templates/*",                 templates_remove,         NEED_KEY,     BODY_JSON },

	{ "GET",    "/metrics",                     metrics_for_prometheus,   NEED_KEY,     BODY_JSON },
	{ "GET",    "/vmm/templates",               templates_list,           NEED_KEY,     BODY_JSON },
	{ "GET",    "/vmm/audit-key",               audit_send_key,             NEED_KEY,     BODY_JSON },
	{ "GET",    "/vmm/removed",                 removed_list,             NEED_KEY,     BODY_JSON },
	{ "GET",    "/vmm/sandboxes",               list_all,                 NEED_KEY,     BODY_JSON },
	{ "DELETE", "/vmm/sandboxes/*",             lifecycle_remove,              NEED_SANDBOX, BODY_JSON },
	{ "GET",    "/vmm/sandboxes/*/diff",        audit_send_diff,            NEED_SANDBOX, BODY_JSON },
	{ "GET",    "/vmm/sandboxes/*/audit",       audit_send_log,           NEED_KEY,     BODY_JSON },
	{ "GET",    "/vmm/sandboxes/*/report",      audit_send_report,          NEED_KEY,     BODY_JSON },
	{ "POST",   "/vmm/sandboxes/*/report-link", audit_link_report,            NEED_KEY,     BODY_JSON },
	{ 0 },
};

#define PROCESS "POST", "/process.Process/"
#define FILES "POST", "/filesystem.Filesystem/"

/* All need the sandbox's token. */
static const struct route inside_one[] = {
	{ "GET",  "/health",     reply_nothing,             NEED_SANDBOX, BODY_JSON },
	{ "GET",  "/files",      transfer_download,    NEED_SANDBOX, BODY_JSON },
	{ "POST", "/files",      transfer_upload,      NEED_SANDBOX, BODY_RAW },
	{ PROCESS "Start",       process_start,        NEED_SANDBOX, BODY_STREAM },
	{ PROCESS "Connect",     process_connect,      NEED_SANDBOX, BODY_STREAM },
	{ PROCESS "List",        process_list,         NEED_SANDBOX, BODY_UNARY },
	{ PROCESS "SendSignal",  process_signal,       NEED_SANDBOX, BODY_UNARY },
	{ PROCESS "SendInput",   input_send,           NEED_SANDBOX, BODY_UNARY },
	{ PROCESS "StreamInput", input_stream,         NEED_SANDBOX, BODY_STREAM },
	{ PROCESS "CloseStdin",  input_close,          NEED_SANDBOX, BODY_UNARY },
	{ PROCESS "Update",      input_resize,         NEED_SANDBOX, BODY_UNARY },
	{ FILES "Stat",          files_stat,           NEED_SANDBOX, BODY_UNARY },
	{ FILES "MakeDir",       files_make_directory, NEED_SANDBOX, BODY_UNARY },
	{ FILES "Move",          files_move,           NEED_SANDBOX, BODY_UNARY },
	{ FILES "Remove",        files_remove,         NEED_SANDBOX, BODY_UNARY },
	{ FILES "ListDir",       files_list,           NEED_SANDBOX, BODY_UNARY },
	{ FILES "WatchDir",      files_watch,          NEED_SANDBOX, BODY_STREAM },
	{ 0 },
};

static const struct route asset = { "GET", "", assets_serve, NEED_NOTHING, BODY_JSON };

/* E2B has routes that start with these, and we do not. */
static const char *const unsupported[] = {
	"/access-tokens", "/admin/", "/api-keys", "/nodes", "/secrets", "/teams", "/templates",
	"/v2/templates", "/v3/templates", "/volumes", "/volumecontent/", "/sandboxes/metrics",
	"/sandboxes/*/logs", "/v2/sandboxes/*/logs", "/sandboxes/*/refreshes",
};
/* clang-format on */

/* Returns what is left of PATH, or NULL. */
static const char *match(const char *pattern, const char *path, struct call *call)
{
	for (; *pattern; pattern++) {
		size_t size = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;

		if (!size)
			return NULL;
		if (*pattern == '*')
			snprintf(call->operand, sizeof(call->operand), "%.*s", (int)size, path);
		path += size;
	}
	return path;
}

static bool is_unsupported(struct call *call)
{
	FOR_EACH (start, unsupported)
		if (match(*start, call->http->path, call))
			return true;
	return call->is_inside;
}

const struct route *routes_find(struct call *call, struct error *err)
{
	const struct http *http = call->http;
	const char *method = strcmp(http->method, "HEAD") == 0 ? "GET" : http->method;
	const struct route *other = NULL;

	if (!call->is_inside && strcmp(method, asset.method) == 0 && assets_have(http->path))
		return &asset;
	for (const struct route *route = call->is_inside ? inside_one : about_sandboxes;
	     route->path && strcmp(http->path, "/sandboxes/metrics") != 0; route++) {
		const char *rest = match(route->path, http->path, call);

		if (rest && !*rest && strcmp(route->method, method) == 0)
			return route;
		if (rest && !*rest)
			other = route;
	}
	if (is_unsupported(call))
		(void)fail_as(
			err, HTTP_STATUS_NOT_IMPLEMENTED,
			"vmm serve does not serve %s %.200s; its docs/serve.md says what it has",
			method, http->path);
	else if (other)
		(void)fail_as(err, HTTP_STATUS_METHOD_NOT_ALLOWED, "%.200s takes no %s, but %s",
			      http->path, method, other->method);
	else
		(void)fail_as(err, HTTP_STATUS_NOT_FOUND,
			      "there is no route %.200s; one inside a sandbox needs E2b-Sandbox-Id",
			      http->path);
	return NULL;
}
