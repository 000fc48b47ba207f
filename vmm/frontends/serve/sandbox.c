#include "sandbox.h"

#include "auth.h"
#include "clock.h"

#define NEVER "9999-12-31T00:00:00.000Z"

const char *const timeout_actions[] = { [ON_TIMEOUT_KILL] = "kill",
					[ON_TIMEOUT_PAUSE] = "pause",
					[ON_TIMEOUT_PAUSE_AND_RESUME] = "pause-and-resume",
					[ON_TIMEOUT_STOP] = "stop" };

static const char *find_label(const char *const *labels, const char *key)
{
	FOR_EACH_TEXT (label, labels) {
		const char *rest = text_after(*label, key);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

static uint64_t read_number(const char *const *labels, const char *key)
{
	return strtoull(find_label(labels, key) ?: "", NULL, 10);
}

/* The labels alone would not do: the child of the operator's `vmm fork` inherits them. */
bool sandbox_is_ours(const struct vmm_info *info)
{
	const char *letters = text_after(info->name, SANDBOX_NAME_PREFIX) ?: "";

	return find_label(info->config->labels, SANDBOX_TEMPLATE) &&
	       strlen(letters) == SANDBOX_NAME_LETTERS &&
	       strspn(letters, "abcdefghijklmnopqrstuvwxyz0123456789") == SANDBOX_NAME_LETTERS;
}

/*
 * While the server makes a snapshot, the sandbox has a label with its name, which the snapshot
 * keeps.
 */
bool sandbox_is_our_snapshot(const struct vmm_snapshot_info *snapshot)
{
	return strcmp(find_label(snapshot->labels, SANDBOX_SNAPSHOT) ?: "", snapshot->name) == 0;
}

void sandbox_read(struct sandbox *sandbox, const struct vmm_info *info)
{
	bool runs = info->state == VMM_STATE_RUNNING || info->state == VMM_STATE_STARTING;
	bool is_ours = sandbox_is_ours(info);
	const char *const *labels = is_ours ? info->config->labels : NULL;

	*sandbox = (struct sandbox){
		.handle = sandbox->handle,
		.state = info->state,
		.cpus = info->config->cpus,
		.memory_bytes = info->config->memory_bytes,
		.disk_bytes = info->config->disk_bytes,
		.is_ours = is_ours,
		.has_open_ports = strcmp(find_label(labels, SANDBOX_PORTS) ?: "", "open") == 0,
		.timeout_ms = read_number(labels, SANDBOX_TIMEOUT),
		.saved_ms = read_number(labels, SANDBOX_SAVED),
		.pause_at_ms = read_number(labels, SANDBOX_PAUSE_AT),
		.expires_at_ms = info->expires_at_ms,
	};
	if (info->lasting)
		snprintf(sandbox->id, sizeof(sandbox->id), "%s", info->id);
	snprintf(sandbox->name, sizeof(sandbox->name), "%s", info->name);
	snprintf(sandbox->template, sizeof(sandbox->template), "%s",
		 find_label(labels, SANDBOX_TEMPLATE) ?: info->config->from ?: info->config->image ?: "");
	snprintf(sandbox->request, sizeof(sandbox->request), "%s",
		 find_label(labels, SANDBOX_REQUEST) ?: "");
	sandbox->is_paused =
		!runs || (sandbox->pause_at_ms && sandbox->pause_at_ms <= clock_wall_ms());
	FOR_EACH (on_timeout, timeout_actions)
		if (strcmp(find_label(labels, SANDBOX_ON_TIMEOUT) ?: "", *on_timeout) == 0)
			sandbox->on_timeout = (enum timeout_action)(on_timeout - timeout_actions);
}

/* A sandbox that was paused by its timeout gets the whole timeout again. */
uint64_t sandbox_left_ms(const struct sandbox *sandbox)
{
	uint64_t now_ms = clock_wall_ms();

	if (sandbox->expires_at_ms)
		return MAX(sandbox->expires_at_ms, now_ms + 1) - now_ms;
	if (!sandbox->pause_at_ms)
		return 0;
	if (sandbox->is_paused && sandbox->saved_ms)
		return sandbox->saved_ms;
	return sandbox->pause_at_ms > now_ms ? sandbox->pause_at_ms - now_ms : sandbox->timeout_ms;
}

static void note(void *sandbox, const struct vmm_info *info)
{
	sandbox_read(sandbox, info);
}

static int refuse_unknown(const char *name, struct error *err)
{
	return fail_as(err, VMM_ERROR_NOT_FOUND, "the sandbox %.80s was not found", name);
}

int sandbox_refresh(struct sandbox *sandbox, struct error *err)
{
	sandbox->id[0] = '\0';
	if (LIBVMM(err, vmm_inspect, sandbox->handle, note, sandbox) < 0 &&
	    err->code != VMM_ERROR_NOT_FOUND)
		return -1;
	return sandbox->id[0] ? 0 : refuse_unknown(sandbox->name, err);
}

int sandbox_open(struct sandbox *sandbox, const char *name, struct error *err)
{
	snprintf(sandbox->name, sizeof(sandbox->name), "%s", name);
	if (LIBVMM(err, vmm_open, name, NULL, NULL, &sandbox->handle) == 0)
		return sandbox_refresh(sandbox, err);
	return err->code == VMM_ERROR_NOT_FOUND || err->code == VMM_ERROR_INVALID
		       ? refuse_unknown(name, err)
		       : -1;
}

void sandbox_close(struct sandbox *sandbox)
{
	vmm_close(sandbox->handle);
	sandbox->handle = NULL;
}

static json_t *describe_metadata(const struct vmm_info *info)
{
	json_t *metadata = json_object();

	FOR_EACH_TEXT (label, info->config->labels) {
		size_t size = strcspn(*label, "=");

		if (!text_after(*label, SANDBOX_LABEL))
			json_object_setn_new(metadata, *label, size,
					     json_text(*label + size + ((*label)[size] == '=')));
	}
	return metadata;
}

static json_t *describe_time(uint64_t wall_ms)
{
	char text[CLOCK_TEXT_BYTES] = NEVER;

	if (wall_ms)
		clock_format(wall_ms, text);
	return json_string(text);
}

/* Our additions to E2B's description. openapi.json documents them. */
static json_t *describe_more(const struct sandbox *sandbox, const struct vmm_info *info)
{
	uint64_t left_ms = sandbox_left_ms(sandbox), now_ms = clock_wall_ms();
	json_t *timeout = NULL;

	if (left_ms)
		timeout = json_pack("{ss so sb}", "action",
				    timeout_actions[sandbox->expires_at_ms ? ON_TIMEOUT_KILL
									   : sandbox->on_timeout],
				    "leftMs", json_count(left_ms), "runs",
				    sandbox->expires_at_ms || !sandbox->is_paused);
	return json_pack("{ss ss ss ss so so?}", "id", sandbox->id, "state",
			 vmm_state_name(info->state), "reason", info->reason, "madeBy",
			 sandbox->is_ours ? "server" : "operator", "ageMs",
			 json_count(now_ms - MIN(info->created_at_ms, now_ms)), "timeout", timeout);
}

json_t *sandbox_describe(const struct server *server, const struct vmm_info *info)
{
	const char *asked = find_label(info->config->labels, SANDBOX_NETWORK);
	json_t *network = json_loads(asked ?: "", 0, NULL) ?: json_object();
	json_t *internet = json_incref(json_object_get(network, "allowInternetAccess"));
	struct sandbox sandbox = { 0 };

	sandbox_read(&sandbox, info);
	json_object_del(network, "allowInternetAccess");
	json_object_set_new(network, "allowPublicTraffic", json_boolean(sandbox.has_open_ports));
	return json_pack("{ss so so ss ss so so so so so so ss ss so so? s{ss sb} s[] so}",
			 "sandboxID", sandbox.name, "templateID", json_text(sandbox.template),
			 "alias", json_text(sandbox.template), "clientID", "vmm", "state",
			 sandbox.is_paused ? "paused" : "running", "startedAt",
			 describe_time(info->created_at_ms), "endAt",
			 describe_time(sandbox.expires_at_ms ?: sandbox.pause_at_ms), "cpuCount",
			 json_count(sandbox.cpus), "memoryMB",
			 json_count(sandbox.memory_bytes / MIB), "diskSizeMB",
			 json_count(sandbox.disk_bytes / MIB), "metadata", describe_metadata(info),
			 "envdVersion", SANDBOX_ENVD_VERSION, "domain", server->domain, "network",
			 network, "allowInternetAccess", internet, "lifecycle", "onTimeout",
			 sandbox.on_timeout == ON_TIMEOUT_KILL ? "kill" : "pause", "autoResume",
			 sandbox.on_timeout == ON_TIMEOUT_PAUSE_AND_RESUME, "volumeMounts", "vmm",
			 describe_more(&sandbox, info));
}

json_t *sandbox_describe_access(const struct server *server, const struct sandbox *sandbox)
{
	char access[AUTH_TOKEN_BYTES], traffic[AUTH_TOKEN_BYTES];

	auth_make_token(server, AUTH_ACCESS, sandbox->name, sandbox->id, access);
	auth_make_token(server, AUTH_TRAFFIC, sandbox->name, sandbox->id, traffic);
	return json_pack("{ss so ss ss ss ss ss}", "sandboxID", sandbox->name, "templateID",
			 json_text(sandbox->template), "clientID", "vmm", "envdVersion",
			 SANDBOX_ENVD_VERSION, "envdAccessToken", access, "trafficAccessToken",
			 traffic, "domain", server->domain);
}

pthread_mutex_t *sandbox_lock(struct server *server, const char *name)
{
	size_t hash = 0;

	while (*name)
		hash = 31 * hash + (uint8_t)*name++;
	pthread_mutex_lock(&server->locks[hash % SERVER_LOCKS]);
	return &server->locks[hash % SERVER_LOCKS];
}

void sandbox_unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

int sandbox_check_runs(const struct sandbox *sandbox, struct error *err)
{
	return sandbox->is_paused
		       ? fail_as(err, HTTP_STATUS_CONFLICT,
				 "the sandbox %s is paused; connect to it first", sandbox->name)
		       : 0;
}

int sandbox_check_is_ours(const struct sandbox *sandbox, const char *act, struct error *err)
{
	return sandbox->is_ours ? 0
				: fail_as(err, HTTP_STATUS_FORBIDDEN,
					  "the server did not make %s, so only the operator can %s",
					  sandbox->name, act);
}
