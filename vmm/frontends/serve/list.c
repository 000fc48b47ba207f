/*
 * Lists sandboxes in the order of their ids, which is that of their creation. A page's token is an
 * id.
 */
#include <time.h>

#include "clock.h"
#include "reply.h"
#include "sandbox.h"

#define MAX_PAGE 100

struct listing {
	const struct server *server;
	const char *states, *template, *after_id;
	uint64_t after_ms;
	bool is_ascending, has_operators;
	json_t *found; /* by their ids */
};

/* The SDKs encode each key and value once more than a form needs. */
static int read_metadata(const char *given, struct texts *labels, struct error *err)
{
	AUTO_FREE char *copy = strdup(given ?: "");
	char *rest = given && given[0] ? copy : NULL;

	for (char *value; (value = strsep(&rest, "&"));) {
		char *key = strsep(&value, "=");

		if (!value || !http_decode(key, true) || !http_decode(value, true) ||
		    !http_decode(key, false) || !http_decode(value, false))
			return fail_as(err, HTTP_STATUS_BAD_REQUEST,
				       "metadata must be KEY=VALUE&..., encoded as in a URL");
		if (texts_add(labels, err, "%s=%s", key, value) < 0)
			return -1;
	}
	return 0;
}

static int read_time(const char *text, uint64_t *wall_ms, struct error *err)
{
	struct tm parts = { 0 };
	char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
	double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;

	if (!text)
		return 0;
	if (!rest || fraction >= 1 || !(rest = strptime(rest, "%z", &parts)) || *rest)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST,
			       "startedAfter must be a time such as 2030-01-31T08:00:00Z");
	long offset_s = parts.tm_gmtoff, seconds = timegm(&parts) - offset_s;
	*wall_ms = (uint64_t)MAX(seconds, 0) * MS_PER_S + (uint64_t)(fraction * MS_PER_S + 0.5);
	return 0;
}

static int check_choices(const char *states, const char *order, struct error *err)
{
	for (const char *state = states; state; state = text_after(strchrnul(state, ','), ",")) {
		const char *rest = text_after(state, "running") ?: text_after(state, "paused");

		if (!rest || (*rest && *rest != ','))
			return fail_as(err, HTTP_STATUS_BAD_REQUEST,
				       "a state is running or paused");
	}
	return order && strcmp(order, "asc") != 0 && strcmp(order, "desc") != 0
		       ? fail_as(err, HTTP_STATUS_BAD_REQUEST, "order is asc or desc")
		       : 0;
}

static void consider(void *context, const struct vmm_info *info)
{
	const struct listing *listing = context;
	struct sandbox sandbox = { 0 };

	sandbox_read(&sandbox, info);
	int side = listing->after_id ? strcmp(sandbox.id, listing->after_id) : 0;
	if (!sandbox.id[0] || !(sandbox.is_ours || listing->has_operators) ||
	    (listing->after_id && (listing->is_ascending ? side <= 0 : side >= 0)) ||
	    (listing->states &&
	     !strstr(listing->states, sandbox.is_paused ? "paused" : "running")) ||
	    (listing->template && strcmp(listing->template, sandbox.template) != 0) ||
	    info->created_at_ms < listing->after_ms)
		return;
	json_object_set_new(listing->found, sandbox.id, sandbox_describe(listing->server, info));
}

/* Returns the id that comes first among those that are left. */
static const char *find_next(const struct listing *listing)
{
	const char *best = NULL, *id;
	json_t *sandbox;

	json_object_foreach (listing->found, id, sandbox)
		if (!best || (strcmp(id, best) < 0) == listing->is_ascending)
			best = id;
	return best;
}

static int list(struct call *call, const char *states, uint64_t limit, bool has_operators,
		struct error *err)
{
	const struct http *http = call->http;
	const char *order = http_parameter(http, "order");
	json_auto_t *found = json_object();
	struct listing listing = { call->server,
				   states,
				   http_parameter(http, "template"),
				   http_parameter(http, "nextToken"),
				   .is_ascending = order && strcmp(order, "asc") == 0,
				   .has_operators = has_operators,
				   .found = found };
	AUTO_FREE_TEXTS struct texts labels = { 0 };
	char last[sizeof(call->sandbox.id)] = "";

	if (check_choices(states, order, err) < 0 ||
	    read_metadata(http_parameter(http, "metadata"), &labels, err) < 0 ||
	    read_time(http_parameter(http, "startedAfter"), &listing.after_ms, err) < 0 ||
	    LIBVMM(err, vmm_list, labels.items, consider, &listing) < 0)
		return -1;
	json_t *page = json_array();
	for (const char *id; limit-- && (id = find_next(&listing)); json_object_del(found, last)) {
		snprintf(last, sizeof(last), "%s", id);
		json_array_append(page, json_object_get(found, id));
	}
	return reply_page(call, page, json_object_size(found) ? last : NULL, err);
}

int list_sandboxes(struct call *call, struct error *err)
{
	uint64_t limit = MAX_PAGE;
	char states[64] = "";

	FOR_EACH_PAIR (parameter, &call->http->parameters)
		if (strcmp(parameter->name, "state") == 0)
			text_append(states, sizeof(states), "%s%s", states[0] ? "," : "",
				    parameter->value);
	return reply_read_count(call, "limit", 1, MAX_PAGE, &limit, err)
		       ?: list(call, states[0] ? states : NULL, limit, false, err);
}

int list_running(struct call *call, struct error *err)
{
	return list(call, "running", UINT64_MAX, false, err);
}

int list_all(struct call *call, struct error *err)
{
	return list(call, NULL, UINT64_MAX, true, err);
}

static void describe(void *context, const struct vmm_info *info)
{
	struct listing *listing = context;

	listing->found = sandbox_describe(listing->server, info);
}

int list_one(struct call *call, struct error *err)
{
	struct listing listing = { .server = call->server };

	return LIBVMM(err, vmm_inspect, call->sandbox.handle, describe, &listing)
		       ?: reply_json(call, HTTP_STATUS_OK, listing.found, err);
}
