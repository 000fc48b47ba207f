#include "box.h"

#include "auth.h"
#include "clock.h"

#define NEVER "9999-12-31T00:00:00.000Z"

const char *const box_endings[] = { [BOX_KILL] = "kill",
				    [BOX_PAUSE] = "pause",
				    [BOX_PAUSE_AND_RESUME] = "pause-and-resume",
				    [BOX_STOP] = "stop" };

const char *box_label(const char *const *labels, const char *key)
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
	return strtoull(box_label(labels, key) ?: "", NULL, 10);
}

/* The labels alone would not do: the child of the operator's `vmm fork` inherits them. */
bool box_is_ours(const struct vmm_info *info)
{
	const char *letters = text_after(info->name, BOX_NAME_PREFIX) ?: "";

	return box_label(info->config->labels, BOX_TEMPLATE) &&
	       strlen(letters) == BOX_NAME_LETTERS &&
	       strspn(letters, "abcdefghijklmnopqrstuvwxyz0123456789") == BOX_NAME_LETTERS;
}

void box_read(struct box *box, const struct vmm_info *info)
{
	bool runs = info->state == VMM_STATE_RUNNING || info->state == VMM_STATE_STARTING;
	bool is_ours = box_is_ours(info);
	const char *const *labels = is_ours ? info->config->labels : NULL;

	*box = (struct box){
		.sandbox = box->sandbox,
		.state = info->state,
		.cpus = info->config->cpus,
		.memory_bytes = info->config->memory_bytes,
		.disk_bytes = info->config->disk_bytes,
		.is_ours = is_ours,
		.has_open_ports = strcmp(box_label(labels, BOX_PORTS) ?: "", "open") == 0,
		.timeout_ms = read_number(labels, BOX_TIMEOUT),
		.saved_ms = read_number(labels, BOX_SAVED),
		.pause_at_ms = read_number(labels, BOX_PAUSE_AT),
		.expires_at_ms = info->expires_at_ms,
	};
	if (info->lasting)
		snprintf(box->id, sizeof(box->id), "%s", info->id);
	snprintf(box->name, sizeof(box->name), "%s", info->name);
	snprintf(box->template, sizeof(box->template), "%s",
		 box_label(labels, BOX_TEMPLATE) ?: info->config->from ?: info->config->image ?: "");
	snprintf(box->request, sizeof(box->request), "%s", box_label(labels, BOX_REQUEST) ?: "");
	box->is_paused = !runs || (box->pause_at_ms && box->pause_at_ms <= clock_wall_ms());
	FOR_EACH (ending, box_endings)
		if (strcmp(box_label(labels, BOX_ENDING) ?: "", *ending) == 0)
			box->ending = (enum box_ending)(ending - box_endings);
}

/* One that was paused because its time was up has all of it again. */
uint64_t box_left_ms(const struct box *box)
{
	uint64_t now_ms = clock_wall_ms();

	if (box->expires_at_ms)
		return MAX(box->expires_at_ms, now_ms + 1) - now_ms;
	if (!box->pause_at_ms)
		return 0;
	if (box->is_paused && box->saved_ms)
		return box->saved_ms;
	return box->pause_at_ms > now_ms ? box->pause_at_ms - now_ms : box->timeout_ms;
}

static void note(void *box, const struct vmm_info *info)
{
	box_read(box, info);
}

static int refuse_unknown(const char *name, struct error *err)
{
	return fail_as(err, VMM_ERROR_NOT_FOUND, "the sandbox %.80s was not found", name);
}

int box_refresh(struct box *box, struct error *err)
{
	box->id[0] = '\0';
	if (LIBVMM(err, vmm_inspect, box->sandbox, note, box) < 0 &&
	    err->code != VMM_ERROR_NOT_FOUND)
		return -1;
	return box->id[0] ? 0 : refuse_unknown(box->name, err);
}

int box_open(struct box *box, const char *name, struct error *err)
{
	snprintf(box->name, sizeof(box->name), "%s", name);
	if (LIBVMM(err, vmm_open, name, NULL, NULL, &box->sandbox) == 0)
		return box_refresh(box, err);
	return err->code == VMM_ERROR_NOT_FOUND || err->code == VMM_ERROR_INVALID
		       ? refuse_unknown(name, err)
		       : -1;
}

void box_close(struct box *box)
{
	vmm_close(box->sandbox);
	box->sandbox = NULL;
}

static json_t *describe_metadata(const struct vmm_info *info)
{
	json_t *metadata = json_object();

	FOR_EACH_TEXT (label, info->config->labels) {
		size_t size = strcspn(*label, "=");

		if (!text_after(*label, BOX_LABEL))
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

/* What E2B has no member for. openapi.json describes it. */
static json_t *describe_more(const struct box *box, const struct vmm_info *info)
{
	uint64_t left_ms = box_left_ms(box), now_ms = clock_wall_ms();
	json_t *timeout = NULL;

	if (left_ms)
		timeout = json_pack("{ss so sb}", "action",
				    box_endings[box->expires_at_ms ? BOX_KILL : box->ending],
				    "leftMs", json_count(left_ms), "runs",
				    box->expires_at_ms || !box->is_paused);
	return json_pack("{ss ss ss ss so so?}", "id", box->id, "state",
			 vmm_state_name(info->state), "reason", info->reason, "madeBy",
			 box->is_ours ? "server" : "operator", "ageMs",
			 json_count(now_ms - MIN(info->created_at_ms, now_ms)), "timeout", timeout);
}

json_t *box_describe(const struct server *server, const struct vmm_info *info)
{
	const char *asked = box_label(info->config->labels, BOX_NETWORK);
	json_t *network = json_loads(asked ?: "", 0, NULL) ?: json_object();
	json_t *internet = json_incref(json_object_get(network, "allowInternetAccess"));
	struct box box = { 0 };

	box_read(&box, info);
	json_object_del(network, "allowInternetAccess");
	json_object_set_new(network, "allowPublicTraffic", json_boolean(box.has_open_ports));
	return json_pack("{ss so so ss ss so so so so so so ss ss so so? s{ss sb} s[] so}",
			 "sandboxID", box.name, "templateID", json_text(box.template), "alias",
			 json_text(box.template), "clientID", "vmm", "state",
			 box.is_paused ? "paused" : "running", "startedAt",
			 describe_time(info->created_at_ms), "endAt",
			 describe_time(box.expires_at_ms ?: box.pause_at_ms), "cpuCount",
			 json_count(box.cpus), "memoryMB", json_count(box.memory_bytes / MIB),
			 "diskSizeMB", json_count(box.disk_bytes / MIB), "metadata",
			 describe_metadata(info), "envdVersion", BOX_ENVD_VERSION, "domain",
			 server->domain, "network", network, "allowInternetAccess", internet,
			 "lifecycle", "onTimeout", box.ending == BOX_KILL ? "kill" : "pause",
			 "autoResume", box.ending == BOX_PAUSE_AND_RESUME, "volumeMounts", "vmm",
			 describe_more(&box, info));
}

json_t *box_grant(const struct server *server, const struct box *box)
{
	char access[AUTH_TOKEN_BYTES], traffic[AUTH_TOKEN_BYTES];

	auth_make_token(server, AUTH_ACCESS, box->name, box->id, access);
	auth_make_token(server, AUTH_TRAFFIC, box->name, box->id, traffic);
	return json_pack("{ss so ss ss ss ss ss}", "sandboxID", box->name, "templateID",
			 json_text(box->template), "clientID", "vmm", "envdVersion",
			 BOX_ENVD_VERSION, "envdAccessToken", access, "trafficAccessToken", traffic,
			 "domain", server->domain);
}

pthread_mutex_t *box_lock(struct server *server, const char *name)
{
	size_t hash = 0;

	while (*name)
		hash = 31 * hash + (uint8_t)*name++;
	pthread_mutex_lock(&server->locks[hash % SERVER_LOCKS]);
	return &server->locks[hash % SERVER_LOCKS];
}

void box_unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

int box_check_runs(const struct box *box, struct error *err)
{
	return box->is_paused ? fail_as(err, HTTP_STATUS_CONFLICT,
					"the sandbox %s is paused; connect to it first", box->name)
			      : 0;
}

int box_check_is_ours(const struct box *box, const char *act, struct error *err)
{
	return box->is_ours ? 0
			    : fail_as(err, HTTP_STATUS_FORBIDDEN,
				      "the server did not make %s, so only the operator can %s",
				      box->name, act);
}
