#include "box.h"

#include "auth.h"
#include "clock.h"
#include "fd.h"

#define STOP_GRACE_MS 2000
#define NEVER "9999-12-31T00:00:00.000Z"

const char *const box_endings[] = { [BOX_KILL] = "kill",
				    [BOX_PAUSE] = "pause",
				    [BOX_PAUSE_AND_RESUME] = "pause-and-resume",
				    [BOX_STOP] = "stop" };

const char *box_label(const struct vmm_info *info, const char *key)
{
	FOR_EACH_TEXT (label, info->config->labels) {
		const char *rest = text_after(*label, key);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

static uint64_t read_number(const struct vmm_info *info, const char *key)
{
	return strtoull(box_label(info, key) ?: "", NULL, 10);
}

void box_read(struct box *box, const struct vmm_info *info)
{
	bool runs = info->state == VMM_STATE_RUNNING || info->state == VMM_STATE_STARTING;

	*box = (struct box){
		.sandbox = box->sandbox,
		.state = info->state,
		.cpus = info->config->cpus,
		.memory_bytes = info->config->memory_bytes,
		.disk_bytes = info->config->disk_bytes,
		.is_ours = box_label(info, BOX_TEMPLATE),
		.has_open_ports = strcmp(box_label(info, BOX_PORTS) ?: "", "open") == 0,
		.timeout_ms = read_number(info, BOX_TIMEOUT),
		.pause_at_ms = read_number(info, BOX_PAUSE_AT),
		.expires_at_ms = info->expires_at_ms,
	};
	if (info->lasting)
		snprintf(box->id, sizeof(box->id), "%s", info->id);
	snprintf(box->name, sizeof(box->name), "%s", info->name);
	snprintf(box->template, sizeof(box->template), "%s",
		 box_label(info, BOX_TEMPLATE) ?: info->config->from ?: info->config->image ?: "");
	box->is_paused = !runs || (box->pause_at_ms && box->pause_at_ms <= clock_wall_ms());
	FOR_EACH (ending, box_endings)
		if (strcmp(box_label(info, BOX_ENDING) ?: "", *ending) == 0)
			box->ending = (enum box_ending)(ending - box_endings);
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

json_t *box_describe(const struct server *server, const struct vmm_info *info)
{
	json_t *network = json_loads(box_label(info, BOX_NETWORK) ?: "", 0, NULL) ?: json_object();
	json_t *internet = json_incref(json_object_get(network, "allowInternetAccess"));
	struct box box = { 0 };

	box_read(&box, info);
	json_object_del(network, "allowInternetAccess");
	json_object_set_new(network, "allowPublicTraffic", json_boolean(box.has_open_ports));
	return json_pack("{ss so so ss ss so so so so so so ss ss so so? s{ss sb} s[] s{ss ss}}",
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
			 "state", vmm_state_name(info->state), "reason", info->reason);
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

int box_read_timeout(const struct call *call, uint64_t *timeout_ms, struct error *err)
{
	uint64_t most_ms = call->server->options.max_timeout_ms, seconds = UINT64_MAX;

	if (member_count(call->body, "timeout", most_ms / MS_PER_S, &seconds, err) < 0)
		return -1;
	*timeout_ms = seconds == UINT64_MAX ? MIN(BOX_USUAL_TIMEOUT_MS, most_ms)
					    : MAX(seconds * MS_PER_S, 1);
	return 0;
}

int box_plan_timeout(enum box_ending ending, uint64_t timeout_ms, struct vmm_config *config,
		     struct texts *labels, struct error *err)
{
	uint64_t pause_at_ms = ending == BOX_KILL ? 0 : clock_wall_ms() + timeout_ms;

	if (texts_add(labels, err, BOX_PAUSE_AT "=%lu", pause_at_ms) < 0 ||
	    (timeout_ms && texts_add(labels, err, BOX_TIMEOUT "=%lu", timeout_ms) < 0))
		return -1;
	config->ttl_ms = ending == BOX_KILL ? timeout_ms : VMM_UNLIMITED;
	config->labels = labels->items;
	return 0;
}

static int set_ending(struct box *box, enum box_ending ending, uint64_t timeout_ms,
		      struct error *err)
{
	struct vmm_config changes = { .size = sizeof(changes) };
	AUTO_FREE_TEXTS struct texts labels = { 0 };

	return box_plan_timeout(ending, timeout_ms, &changes, &labels, err) < 0
		       ? -1
		       : LIBVMM(err, vmm_update, box->sandbox, &changes);
}

int box_check_runs(const struct box *box, struct error *err)
{
	return box->is_paused ? fail_as(err, HTTP_STATUS_CONFLICT,
					"the sandbox %s is paused; connect to it first", box->name)
			      : 0;
}

int box_set_timeout(struct server *server, struct box *box, uint64_t timeout_ms, struct error *err)
{
	int result = set_ending(box, box->ending, timeout_ms, err);

	if (box->ending != BOX_KILL)
		fd_signal(server->keeper_event);
	return result;
}

/* If the server is killed half way, the next one's keeper does the rest. */
int box_pause(struct box *box, bool keeps_memory, struct error *err)
{
	uint64_t now_ms = clock_wall_ms(), end_ms = box->expires_at_ms ?: box->pause_at_ms;
	bool is_early = box->is_ours && !box->is_paused;
	struct error ignored;

	if (is_early && set_ending(box, BOX_PAUSE, 0, err) < 0)
		return -1;
	int result = keeps_memory ? LIBVMM(err, vmm_sleep, box->sandbox)
				  : LIBVMM(err, vmm_stop, box->sandbox, STOP_GRACE_MS);
	if (result < 0 && is_early)
		set_ending(box, box->ending, MAX(end_ms, now_ms + 1) - now_ms, &ignored);
	return result;
}

/* It gets its TTL last, since one that cannot wake must not be lost. */
int box_resume(struct server *server, struct box *box, uint64_t timeout_ms, struct error *err)
{
	if ((box->is_ours && set_ending(box, BOX_PAUSE, timeout_ms, err) < 0) ||
	    LIBVMM(err, vmm_start, box->sandbox) < 0)
		return -1;
	return box->is_ours ? box_set_timeout(server, box, timeout_ms, err) : 0;
}
