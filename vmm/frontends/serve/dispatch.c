/*
 * Authorises a request and calls its route. The key allows everything. A request that names a
 * sandbox in its headers or its host name is for a process, file or port inside that sandbox, and
 * its token is enough. Nothing is looked up for a request that has neither.
 */
#include "auth.h"
#include "clock.h"
#include "reply.h"
#include "routes.h"
#include "timeout.h"

#define ENVD_PORT 49983

/* The sandbox and port that a request is for, if it is for the inside of one. */
struct address_inside {
	char name[sizeof(((struct sandbox *)0)->name) + 1];
	uint64_t port;
};

/* Reads a Host of the form PORT-NAME.DOMAIN. A :port after it is ignored. */
static void read_host(const struct call *call, struct address_inside *address)
{
	const char *host = http_header(call->http, "Host") ?: "", *domain = call->server->domain;
	size_t digits = strspn(host, "0123456789"), size = strcspn(host, ":");
	size_t suffix = strcspn(domain, ":");

	if (!digits || host[digits] != '-' || size <= digits + 2 + suffix ||
	    host[size - suffix - 1] != '.' ||
	    strncasecmp(host + size - suffix, domain, suffix) != 0)
		return;
	address->port = strtoull(host, NULL, 10);
	snprintf(address->name, sizeof(address->name), "%.*s", (int)(size - suffix - digits - 2),
		 host + digits + 1);
}

static int read_address(const struct call *call, struct address_inside *address, struct error *err)
{
	const char *name = http_header(call->http, "E2b-Sandbox-Id");
	const char *port = http_header(call->http, "E2b-Sandbox-Port");

	*address = (struct address_inside){ .port = ENVD_PORT };
	if (name)
		snprintf(address->name, sizeof(address->name), "%s", name);
	else
		read_host(call, address);
	if ((name && port && !text_to_number(port, UINT16_MAX, &address->port)) || !address->port ||
	    address->port > UINT16_MAX)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "a port is from 1 to 65535");
	return 0;
}

static bool has_key(const struct call *call)
{
	return auth_is_key(call->server, http_header(call->http, "X-API-Key")) ||
	       auth_is_key(call->server, http_header(call->http, "Authorization"));
}

static bool has_ticket(const struct call *call, const struct route *route)
{
	char until[AUTH_TOKEN_BYTES];

	return route && route->serve == audit_send_report &&
	       auth_check_token(call->server, AUTH_REPORT, call->operand,
				http_parameter(call->http, "ticket"), until) &&
	       strtoull(until, NULL, 10) > clock_wall_ms();
}

static int read_body(struct call *call, const struct route *route, struct error *err)
{
	const char *type =
		route->body == BODY_STREAM ? "application/connect+json" : "application/json";

	if (route->body == BODY_RAW)
		return 0;
	if (route->body != BODY_JSON && !http_has_type(call->http, type))
		return fail_as(err, HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE,
			       "vmm serve speaks Connect RPC only as %s", type);
	if (route->body != BODY_STREAM)
		return reply_read_body(call, err);
	uint64_t timeout_ms = call->http->peer->timeout_ms;
	int result = reply_read_message(call, timeout_ms, err);
	if (result <= 0)
		return result ?: fail_as(err, HTTP_STATUS_BAD_REQUEST, "there is no message");
	if (route->serve != input_stream &&
	    (result = (int)http_read(call->http, &(char){ 0 }, 1, clock_after_ms(timeout_ms), err)))
		return result < 0 ? -1
				  : fail_as(err, HTTP_STATUS_BAD_REQUEST,
					    "there is more than one message");
	call->style = CALL_STREAM;
	return 0;
}

static int serve_about(struct call *call, const struct route *route, struct error *err)
{
	if (route->need < NEED_LOCK)
		return (route->need == NEED_SANDBOX
				? sandbox_open(&call->sandbox, call->operand, err)
				: 0)
			       ?: route->serve(call, err);
	AUTO_UNLOCK pthread_mutex_t *lock = sandbox_lock(call->server, call->operand);
	return sandbox_open(&call->sandbox, call->operand, err) ?: route->serve(call, err);
}

static int dispatch_about(struct call *call, struct error *err)
{
	const struct route *route = routes_find(call, err);

	if ((!route || route->need >= NEED_KEY) && !has_key(call) && !has_ticket(call, route))
		return fail_as(err, HTTP_STATUS_UNAUTHORIZED,
			       "the key is missing or wrong; give it as X-API-Key");
	if (!route || (route->need >= NEED_KEY && read_body(call, route, err) < 0))
		return -1;
	bool is_change = strcmp(route->method, "GET") != 0;
	atomic_fetch_add(&call->server->changes, is_change);
	int result = serve_about(call, route, err);
	atomic_fetch_sub(&call->server->changes, is_change);
	return result;
}

/* The SDK recognises a sandbox that is not running by this status and this text. */
static int refuse_absent(struct call *call, const char *why, struct error *err)
{
	if (!call->http->status)
		call->style = CALL_PLAIN;
	return fail_as(err, HTTP_STATUS_BAD_GATEWAY, "the sandbox %s was not found: %s",
		       call->sandbox.name, why);
}

static int admit(struct call *call, const struct address_inside *address, struct error *err)
{
	const struct http *http = call->http;
	bool is_port = address->port != ENVD_PORT, is_keyed = has_key(call);
	bool is_signed =
		!is_port && strcmp(http->path, "/files") == 0 && http_parameter(http, "signature");
	struct sandbox *sandbox = &call->sandbox;
	char id[AUTH_TOKEN_BYTES];
	bool has_token =
		auth_check_token(call->server, AUTH_ACCESS, address->name,
				 http_header(http, "X-Access-Token"), id) ||
		(is_port && auth_check_token(call->server, AUTH_TRAFFIC, address->name,
					     http_header(http, "E2b-Traffic-Access-Token"), id));

	if (is_keyed || has_token) {
		if (sandbox_open(sandbox, address->name, err) < 0 &&
		    err->code != VMM_ERROR_NOT_FOUND)
			return -1;
		return sandbox->id[0] && (is_keyed || strcmp(id, sandbox->id) == 0)
			       ? 0
			       : refuse_absent(call, "it was killed, or has timed out", err);
	}
	if ((is_port || is_signed) && sandbox_open(sandbox, address->name, err) == 0 &&
	    (is_port ? sandbox->has_open_ports
		     : auth_is_signed(call->server, http, sandbox->name, sandbox->id)))
		return 0;
	return fail_as(err, HTTP_STATUS_UNAUTHORIZED,
		       "the sandbox's token is missing or wrong; give it as %s",
		       is_port ? "E2b-Traffic-Access-Token" : "X-Access-Token");
}

/* A sleeping sandbox of the operator's wakes by itself, as it would for vmm exec. */
static int ensure_runs(struct call *call, struct error *err)
{
	struct sandbox *sandbox = &call->sandbox;

	if (!sandbox->is_paused || (!sandbox->is_ours && sandbox->state == VMM_STATE_SLEEPING))
		return 0;
	if (sandbox->on_timeout != ON_TIMEOUT_PAUSE_AND_RESUME)
		return refuse_absent(call, "it is paused", err);
	AUTO_UNLOCK pthread_mutex_t *lock = sandbox_lock(call->server, sandbox->name);
	if (sandbox_refresh(sandbox, err) < 0)
		return -1;
	return sandbox->is_paused ? timeout_resume(call->server, sandbox, sandbox->timeout_ms, err)
				  : 0;
}

static int read_user(struct call *call, struct error *err)
{
	const char *login = text_after(http_header(call->http, "Authorization") ?: "", "Basic ");
	const char *name = http_parameter(call->http, "username");
	bool fits = true;

	if (name) {
		fits = text_append(call->user, sizeof(call->user), "%s", name);
	} else if (login) {
		fits = sodium_base642bin((uint8_t *)call->user, sizeof(call->user) - 1, login,
					 strlen(login), NULL, NULL, NULL,
					 sodium_base64_VARIANT_ORIGINAL) == 0;
		*strchrnul(call->user, ':') = '\0';
	}
	return fits ? 0 : fail_as(err, HTTP_STATUS_BAD_REQUEST, "the user's name is malformed");
}

/* If the sandbox has been killed or paused meanwhile, report that in place of ERR. */
static int explain(struct call *call, struct error *err)
{
	struct vmm_stats stats = { .size = sizeof(stats) };
	struct sandbox *sandbox = &call->sandbox;
	struct error other;

	if (err->code >= HTTP_STATUS_BAD_REQUEST && err->code != HTTP_STATUS_BAD_GATEWAY)
		return -1;
	if (peer_has_left(call->http->peer))
		return http_client_left(err);
	/* Only its supervisor knows of a removal that has just begun. */
	if ((LIBVMM(&other, vmm_stats, sandbox->handle, &stats) < 0 &&
	     other.code == VMM_ERROR_NOT_FOUND) ||
	    sandbox_refresh(sandbox, &other) < 0)
		return refuse_absent(call, "it was killed, or has timed out", err);
	if (sandbox->is_paused)
		return refuse_absent(call, "it is paused", err);
	/* A running sandbox refuses a call only when it is at its limit of commands. */
	if (err->code == VMM_ERROR_STATE)
		err->code = call->http->status ? HTTP_STATUS_BAD_GATEWAY
					       : HTTP_STATUS_TOO_MANY_REQUESTS;
	return -1;
}

static int dispatch_inside(struct call *call, const struct address_inside *address,
			   struct error *err)
{
	call->is_inside = true;
	if (admit(call, address, err) < 0)
		return -1;
	if (address->port != ENVD_PORT)
		return ensure_runs(call, err)
			       ?: ports_forward(call, (uint16_t)address->port, err) < 0
				  ? explain(call, err)
				  : 0;
	/* Of the paths inside, only those of Connect RPC have a dot. */
	call->style = strchr(call->http->path, '.') &&
				      !http_has_type(call->http, "application/connect+json")
			      ? CALL_UNARY
			      : CALL_PLAIN;
	const struct route *route = routes_find(call, err);
	if (!route || read_body(call, route, err) < 0 || read_user(call, err) < 0 ||
	    ensure_runs(call, err) < 0)
		return -1;
	return route->serve(call, err) < 0 ? explain(call, err) : 0;
}

struct signer {
	const struct call *call;
	struct address_inside *address;
};

static void try_signer(void *context, const struct vmm_info *info)
{
	const struct signer *signer = context;

	if (auth_is_signed(signer->call->server, signer->call->http, info->name, info->id))
		snprintf(signer->address->name, sizeof(signer->address->name), "%s", info->name);
}

static int dispatch(struct call *call, struct error *err)
{
	struct http *http = call->http;
	struct address_inside address;

	if (read_address(call, &address, err) < 0 ||
	    (address.port == ENVD_PORT && http_decode_target(http, err) < 0))
		return -1;
	/* With E2B_SANDBOX_URL, only its signature tells whose file a link is for. */
	if (!address.name[0] && address.port == ENVD_PORT && strcmp(http->path, "/files") == 0 &&
	    http_parameter(http, "signature"))
		vmm_list(NULL, try_signer, &(struct signer){ call, &address }, NULL);
	return address.name[0] || address.port != ENVD_PORT ? dispatch_inside(call, &address, err)
							    : dispatch_about(call, err);
}

void dispatch_request(struct server *server, struct http *http, struct port_parser *parser,
		      const struct error *refusal)
{
	struct call call = { .server = server, .http = http, .parser = parser };
	struct error err;

	if (refusal) {
		http->is_last = true;
		reply_failure(&call, refusal);
	} else if (dispatch(&call, &err) < 0) {
		if (reply_status(&err) == HTTP_STATUS_INTERNAL_SERVER_ERROR)
			say("warning: %s %.200s: %s", http->method, http->path ?: "", err.text);
		reply_failure(&call, &err);
	}
	server->responses[http->status % SERVER_STATUSES]++;
	sandbox_close(&call.sandbox);
	json_decref(call.body);
}
