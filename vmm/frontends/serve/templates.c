/* A template is the operator's "base", a snapshot, or an image that is here. Nothing is pulled. */
#include "reply.h"
#include "sandbox.h"

#define BASE "base"
#define MAX_PAGE 100

static bool has_base(const struct vmm_config *config)
{
	return config->image || config->rootfs || config->from || config->pool;
}

struct search {
	const char *name;
	bool is_found, is_ours;
};

static void match_snapshot(void *context, const struct vmm_snapshot_info *snapshot)
{
	struct search *search = context;

	if (strcmp(snapshot->name, search->name) == 0)
		*search = (struct search){ search->name, true, sandbox_is_our_snapshot(snapshot) };
}

static void match_image(void *context, const struct vmm_image_info *image)
{
	(void)image;
	((struct search *)context)->is_found = true;
}

int templates_choose(const char *name, struct vmm_config *config, struct error *err)
{
	struct search search = { .name = name };

	if (strcmp(name, BASE) == 0 && has_base(config)) {
		if (config->from)
			frontend_choose_snapshot(config, config->from);
		if (config->pool)
			frontend_choose_pool(config, config->pool);
		return 0;
	}
	if (LIBVMM(err, vmm_snapshot_list, match_snapshot, &search) < 0)
		return -1;
	if (search.is_found) {
		frontend_choose_snapshot(config, name);
		return 0;
	}
	config->image = name;
	config->rootfs = config->from = config->pool = NULL;
	vmm_image_list(name, match_image, &search, NULL);
	return search.is_found
		       ? 0
		       : fail_as(err, HTTP_STATUS_NOT_FOUND,
				 "there is no template %.200s; the operator can add it with %s",
				 name,
				 strcmp(name, BASE) == 0 ? "vmm serve --image" : "vmm image pull");
}

static json_t *describe(const char *name)
{
	return json_pack("{ss s[s]}", "snapshotID", name, "names", name);
}

static int label_with_snapshot(const struct sandbox *sandbox, const char *name, struct error *err)
{
	struct vmm_config changes = { .size = sizeof(changes) };
	AUTO_FREE_TEXTS struct texts labels = { 0 };

	if (texts_add(&labels, err, SANDBOX_SNAPSHOT "=%s", name) < 0)
		return -1;
	changes.labels = labels.items;
	return LIBVMM(err, vmm_update, sandbox->handle, &changes);
}

static int make_snapshot(const struct sandbox *sandbox, const char *name, unsigned flags,
			 struct error *err)
{
	struct error ignored;

	if (label_with_snapshot(sandbox, name, err) < 0)
		return -1;
	int result = LIBVMM(err, vmm_snapshot_create, sandbox->handle, name, flags);
	label_with_snapshot(sandbox, "", &ignored);
	return result;
}

int templates_snapshot(struct call *call, struct error *err)
{
	char made_up[32] = "s";
	const char *name = made_up;
	bool keeps_memory = true;

	frontend_append_random(made_up, sizeof(made_up), 20);
	if (member_text(call->body, "name", &name, err) < 0 ||
	    member_flag(call->body, "memory", &keeps_memory, err) < 0 ||
	    sandbox_check_runs(&call->sandbox, err) < 0 ||
	    quota_reserve(call->server, QUOTA_SNAPSHOTS, 1, err) < 0)
		return -1;
	int result =
		make_snapshot(&call->sandbox, name, keeps_memory ? 0 : VMM_SNAPSHOT_DISK_ONLY, err);
	quota_release(call->server, QUOTA_SNAPSHOTS, 1);
	if (result == 0 && peer_has_left(call->http->peer)) {
		vmm_snapshot_remove(name, NULL);
		return http_client_left(err);
	}
	return result ?: reply_json(call, HTTP_STATUS_CREATED, describe(name), err);
}

struct listing {
	const char *sandbox, *name, *after;
	uint64_t room;
	json_t *page;
	char last[64];
	bool has_more;
};

static void consider(void *context, const struct vmm_snapshot_info *snapshot)
{
	struct listing *listing = context;

	if (!sandbox_is_our_snapshot(snapshot) ||
	    strcmp(snapshot->name, listing->after ?: "") <= 0 ||
	    (listing->name && strcmp(listing->name, snapshot->name) != 0) ||
	    (listing->sandbox && strcmp(listing->sandbox, snapshot->sandbox ?: "") != 0))
		return;
	listing->has_more = json_array_size(listing->page) == listing->room;
	if (listing->has_more)
		return;
	json_array_append_new(listing->page, describe(snapshot->name));
	snprintf(listing->last, sizeof(listing->last), "%s", snapshot->name);
}

int templates_list_snapshots(struct call *call, struct error *err)
{
	json_auto_t *page = json_array();
	struct listing listing = { http_parameter(call->http, "sandboxID"),
				   http_parameter(call->http, "name"),
				   http_parameter(call->http, "nextToken"), .room = MAX_PAGE,
				   .page = page };

	if (reply_read_count(call, "limit", 1, MAX_PAGE, &listing.room, err) < 0 ||
	    LIBVMM(err, vmm_snapshot_list, consider, &listing) < 0)
		return -1;
	return reply_page(call, json_incref(page), listing.has_more ? listing.last : NULL, err);
}

int templates_remove(struct call *call, struct error *err)
{
	struct search search = { .name = call->operand };

	if (strcmp(search.name, call->server->config.from ?: "") == 0)
		return fail_as(err, HTTP_STATUS_FORBIDDEN, "%s is the server's " BASE " template",
			       search.name);
	if (LIBVMM(err, vmm_snapshot_list, match_snapshot, &search) < 0)
		return -1;
	if (!search.is_found)
		return fail_as(err, HTTP_STATUS_NOT_FOUND, "there is no snapshot %.80s",
			       search.name);
	if (!search.is_ours)
		return fail_as(
			err, HTTP_STATUS_FORBIDDEN,
			"the server did not make %s, so only the operator can remove it, with "
			"vmm snapshot rm",
			search.name);
	return LIBVMM(err, vmm_snapshot_remove, search.name) ?: reply_nothing(call, err);
}

static void add(json_t *templates, const char *name, const char *kind)
{
	json_array_append_new(templates, json_pack("{ss ss}", "templateID", name, "kind", kind));
}

static void add_snapshot(void *templates, const struct vmm_snapshot_info *snapshot)
{
	if (!snapshot->problem)
		add(templates, snapshot->name, "snapshot");
}

static void add_image(void *templates, const struct vmm_image_info *image)
{
	if (!image->problem)
		add(templates, image->name, "image");
}

int templates_list(struct call *call, struct error *err)
{
	json_auto_t *templates = json_array();

	if (has_base(&call->server->config))
		add(templates, BASE, BASE);
	if (LIBVMM(err, vmm_image_list, NULL, add_image, templates) < 0 ||
	    LIBVMM(err, vmm_snapshot_list, add_snapshot, templates) < 0)
		return -1;
	return reply_json(call, HTTP_STATUS_OK, json_incref(templates), err);
}
