/* New sandboxes, from a template or as forks. */
#include "auth.h"
#include "fd.h"
#include "reply.h"
#include "timeout.h"

#define OWN_NAME_BYTES (sizeof(SANDBOX_NAME_PREFIX) + SANDBOX_NAME_LETTERS)
#define MAX_FORKS 100

static int refuse_unsupported(const json_t *body, struct error *err)
{
	static const char *const names[] = { "mcp", "iam", "volumeMounts" };

	FOR_EACH (name, names)
		if (member_find(body, *name))
			return fail_as(err, HTTP_STATUS_NOT_IMPLEMENTED,
				       "vmm serve has no %s; its docs/serve.md says what it has",
				       *name);
	return 0;
}

static int read_on_timeout(const json_t *body, enum timeout_action *on_timeout, struct error *err)
{
	bool pauses = false, keeps_memory = true, resumes = false;
	json_t *resumption = NULL;

	if (member_flag(body, "autoPause", &pauses, err) < 0 ||
	    member_flag(body, "autoPauseMemory", &keeps_memory, err) < 0 ||
	    member_object(body, "autoResume", &resumption, err) < 0 ||
	    member_flag(resumption, "enabled", &resumes, err) < 0)
		return -1;
	*on_timeout = !pauses	      ? ON_TIMEOUT_KILL
		      : !keeps_memory ? ON_TIMEOUT_STOP
		      : resumes	      ? ON_TIMEOUT_PAUSE_AND_RESUME
				      : ON_TIMEOUT_PAUSE;
	return 0;
}

static int read_metadata(const json_t *body, struct texts *labels, struct error *err)
{
	if (member_pairs(body, "metadata", labels, err) < 0)
		return -1;
	FOR_EACH_TEXT (label, labels->items)
		if (text_after(*label, SANDBOX_LABEL))
			return fail_as(err, HTTP_STATUS_BAD_REQUEST,
				       "keys of metadata that start with " SANDBOX_LABEL
				       " are the server's");
	return 0;
}

struct creation {
	char name[OWN_NAME_BYTES];
	char request[SANDBOX_NAME_LETTERS + 1]; /* a hash of its body, if it may be repeated */
	struct vmm_config config;
	struct vmm_command defaults;
	struct texts labels, variables;
	struct egress egress;
};

static void free_creation(struct creation *creation)
{
	texts_free(&creation->labels);
	texts_free(&creation->variables);
	egress_free(&creation->egress);
}

/* Nothing else of a request reaches the configuration, so none can name a path on the host. */
static int read_creation(const struct call *call, struct creation *creation, struct error *err)
{
	const struct server *server = call->server;
	const json_t *body = call->body;
	bool allows_internet = true, opens_ports = server->options.opens_ports;
	struct texts *labels = &creation->labels;
	enum timeout_action on_timeout;
	json_t *network = NULL;
	const char *template;
	uint64_t timeout_ms;

	if (refuse_unsupported(body, err) < 0 ||
	    member_needed_text(body, "templateID", &template, err) < 0 ||
	    read_metadata(body, labels, err) < 0 || read_on_timeout(body, &on_timeout, err) < 0 ||
	    timeout_read(call, &timeout_ms, err) < 0 ||
	    texts_add_all(&creation->variables, server->defaults.environment, err) < 0 ||
	    member_pairs(body, "envVars", &creation->variables, err) < 0 ||
	    member_object(body, "network", &network, err) < 0 ||
	    member_flag(body, "allow_internet_access", &allows_internet, err) < 0 ||
	    member_flag(network, "allowPublicTraffic", &opens_ports, err) < 0 ||
	    egress_apply(server, network, allows_internet, &creation->egress, labels,
			 &creation->config, err) < 0 ||
	    templates_choose(template, &creation->config, err) < 0 ||
	    texts_add_all(labels, server->config.labels, err) < 0 ||
	    texts_add(labels, err, SANDBOX_TEMPLATE "=%s", template) < 0 ||
	    texts_add(labels, err, SANDBOX_PORTS "=%s", opens_ports ? "open" : "closed") < 0)
		return -1;
	creation->defaults.environment = creation->variables.items;
	return timeout_plan(on_timeout, timeout_ms, &creation->config, labels, err);
}

/* The hash is keyed, so it reveals nothing about TEXT. */
static void hash_text(const struct call *call, const char *text, char hex[SANDBOX_NAME_LETTERS + 1])
{
	uint8_t mac[crypto_auth_BYTES];

	crypto_generichash(mac, sizeof(mac), (const uint8_t *)text, strlen(text), call->server->key,
			   sizeof(call->server->key));
	sodium_bin2hex(hex, SANDBOX_NAME_LETTERS + 1, mac, SANDBOX_NAME_LETTERS / 2);
}

/* An open port is known only by this name, so it must not be guessed. */
static void choose_name(const struct call *call, const char *idempotency, char name[OWN_NAME_BYTES])
{
	snprintf(name, OWN_NAME_BYTES, SANDBOX_NAME_PREFIX);
	if (idempotency)
		hash_text(call, idempotency, name + strlen(SANDBOX_NAME_PREFIX));
	else
		frontend_append_random(name, OWN_NAME_BYTES, SANDBOX_NAME_LETTERS);
}

static int note_request(const struct call *call, struct creation *creation, struct error *err)
{
	AUTO_FREE char *text = json_dumps(call->body, JSON_COMPACT | JSON_SORT_KEYS);

	if (!text)
		return fail(err, "out of memory");
	hash_text(call, text, creation->request);
	if (texts_add(&creation->labels, err, SANDBOX_REQUEST "=%s", creation->request) < 0)
		return -1;
	creation->config.labels = creation->labels.items;
	return 0;
}

/* Otherwise a client that asks for no network, say, could get a sandbox that has one. */
static int check_same_request(const struct sandbox *sandbox, const struct creation *creation,
			      struct error *err)
{
	if (!sandbox->request[0] || strcmp(sandbox->request, creation->request) == 0)
		return 0;
	return fail_as(err, HTTP_STATUS_UNPROCESSABLE_ENTITY,
		       "this Idempotency-Key made %s for a different request; use a new key",
		       sandbox->name);
}

static int make(struct call *call, struct creation *creation, struct error *err)
{
	if (quota_reserve(call->server, QUOTA_SANDBOXES, 1, err) < 0)
		return -1;
	creation->config.name = creation->name;
	int result = LIBVMM(err, vmm_create, &creation->config, &creation->defaults,
			    &call->sandbox.handle);
	quota_release(call->server, QUOTA_SANDBOXES, 1);
	fd_signal(call->server->auto_pause_event);
	return result < 0 ? -1 : sandbox_refresh(&call->sandbox, err);
}

/* Fails if the client has left, so that the caller removes what no client will ever know of. */
static int reply_created(struct call *call, json_t *answer, struct error *err)
{
	if (!peer_has_left(call->http->peer))
		return reply_json(call, HTTP_STATUS_CREATED, answer, err);
	json_decref(answer);
	return http_client_left(err);
}

int create_sandbox(struct call *call, struct error *err)
{
	__attribute__((cleanup(free_creation))) struct creation creation = {
		.config = call->server->config, .defaults = call->server->defaults
	};
	const char *idempotency = http_header(call->http, "Idempotency-Key");
	struct sandbox *sandbox = &call->sandbox;

	choose_name(call, idempotency, creation.name);
	if (read_creation(call, &creation, err) < 0)
		return -1;
	if (idempotency && note_request(call, &creation, err) < 0)
		return -1;
	if (idempotency && sandbox_open(sandbox, creation.name, err) == 0)
		return check_same_request(sandbox, &creation, err)
			       ?: reply_created(call,
						sandbox_describe_access(call->server, sandbox),
						err);
	sandbox_close(sandbox);
	if (make(call, &creation, err) < 0)
		return -1;
	if (reply_created(call, sandbox_describe_access(call->server, sandbox), err) == 0)
		return 0;
	vmm_remove(sandbox->handle, 0, NULL);
	return -1;
}

static json_t *describe_fork(const struct call *call, const char *name, const struct error *failure)
{
	AUTO_CLOSE_SANDBOX struct sandbox child = { 0 };
	struct error err;

	if (sandbox_open(&child, name, &err) == 0)
		return json_pack("{so}", "sandbox", sandbox_describe_access(call->server, &child));
	failure = failure ?: &err;
	return json_pack("{s{si so}}", "error", "code", reply_status(failure), "message",
			 json_text(failure->text));
}

static void remove_forks(const char *const *names)
{
	FOR_EACH_TEXT (name, names) {
		AUTO_CLOSE_SANDBOX struct sandbox child = { 0 };
		struct error ignored;

		if (sandbox_open(&child, *name, &ignored) == 0)
			vmm_remove(child.handle, 0, NULL);
	}
}

static int name_forks(const struct call *call, struct texts *names, struct error *err)
{
	uint64_t count = 1;

	if (member_count(call->body, "count", MAX_FORKS, &count, err) < 0)
		return -1;
	if (!count)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "count must be at least 1");
	while (names->count < count) {
		char name[OWN_NAME_BYTES];

		choose_name(call, NULL, name);
		if (texts_add(names, err, "%s", name) < 0)
			return -1;
	}
	return 0;
}

int create_forks(struct call *call, struct error *err)
{
	AUTO_FREE_TEXTS struct texts names = { 0 }, labels = { 0 };
	struct vmm_config changes = { .size = sizeof(changes) };
	struct sandbox *parent = &call->sandbox;
	struct error failure;
	uint64_t timeout_ms;

	if (name_forks(call, &names, err) < 0 || timeout_read(call, &timeout_ms, err) < 0 ||
	    sandbox_check_runs(parent, err) < 0 ||
	    texts_add(&labels, err, SANDBOX_TEMPLATE "=%s", parent->template) < 0 ||
	    texts_add(&labels, err, SANDBOX_PORTS "=%s",
		      parent->has_open_ports ? "open" : "closed") < 0 ||
	    timeout_plan(parent->on_timeout, timeout_ms, &changes, &labels, err) < 0 ||
	    quota_reserve(call->server, QUOTA_SANDBOXES, names.count, err) < 0)
		return -1;
	int result = LIBVMM(&failure, vmm_fork, parent->handle, names.items, &changes, NULL);
	quota_release(call->server, QUOTA_SANDBOXES, names.count);
	fd_signal(call->server->auto_pause_event);
	json_t *forks = json_array();
	FOR_EACH_TEXT (name, names.items)
		json_array_append_new(forks,
				      describe_fork(call, *name, result < 0 ? &failure : NULL));
	if (reply_created(call, forks, err) == 0)
		return 0;
	remove_forks(names.items);
	return -1;
}
