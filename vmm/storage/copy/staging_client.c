#include "staging_client.h"

#include <string.h>

#include "tree.h"

static const char *names[TREE_MAX_DEPTH + 1];
static unsigned depth, parents_depth;
static struct staging_request request;
static struct staging_reply reply;

static int64_t send_request(enum staging_request_kind kind, const char *name, size_t size)
{
	request.kind = kind;
	if (snprintf(request.name, sizeof(request.name), "%s", name ?: STAGING_TOP) > NAME_MAX)
		return errno = ENAMETOOLONG, -1;
	staging_exchange(&request, STAGING_HEADER_BYTES + size, &reply);
	return reply.result < 0 ? errno = (int)-reply.result, -1 : reply.result;
}

int staging_enter(const char *name)
{
	if (depth == ARRAY_LEN(names))
		return errno = ELOOP, -1;
	names[depth++] = name;
	return 0;
}

void staging_leave(void)
{
	if (--depth < parents_depth) {
		parents_depth--;
		send_request(STAGING_LEAVE, NULL, 0);
	}
}

int64_t staging_sync(void)
{
	static int64_t results[ARRAY_LEN(names) + 1];

	while (parents_depth < depth && (results[parents_depth + 1] = send_request(
						 STAGING_ENTER, names[parents_depth], 0)) >= 0)
		parents_depth++;
	return parents_depth < depth ? -1 : results[depth];
}

int64_t staging_call(enum staging_request_kind kind, const char *name, uint64_t number,
		     const void *payload, size_t size)
{
	if (staging_sync() < 0)
		return -1;
	request.number = number;
	memcpy(request.data, payload ?: "", size);
	return send_request(kind, name, size);
}

mode_t staging_existing_mode(const char *name, dev_t *device)
{
	int64_t mode = staging_call(STAGING_GET_MODE, name, 0, NULL, 0);

	if (device)
		*device = reply.device;
	return (mode_t)MAX(mode, 0);
}

void staging_finish(enum staging_request_kind kind, const void *payload, size_t size)
{
	request.kind = kind;
	memcpy(request.data, payload, size);
	staging_exchange(&request, STAGING_HEADER_BYTES + size, NULL);
}

/* PATH is "/a/b" from the top, or empty for the top itself. */
static int call_at(enum staging_request_kind kind, const char *path)
{
	char copy[sizeof(STAGING_TOP) + PATH_MAX], *rest = copy;
	const char *name;

	snprintf(copy, sizeof(copy), STAGING_TOP "%s", path);
	while ((name = strsep(&rest, "/")) && rest && staging_enter(name) == 0)
		continue;
	int64_t result = rest ? -1 : staging_call(kind, name, 0, NULL, 0);
	while (depth)
		staging_leave();
	return (int)MIN(result, 0);
}

static int remove_file(const char *path)
{
	return call_at(STAGING_REMOVE, path);
}

static int select_file(const char *path)
{
	return call_at(STAGING_SELECT, path);
}

static int link_file(const char *path)
{
	return call_at(STAGING_LINK, path);
}

static int write_file(uint64_t offset, const uint8_t *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		int64_t count = staging_call(STAGING_WRITE, NULL, offset + done, data + done,
					     MIN(size - done, sizeof(request.data)));

		if (count < 0)
			return -1;
		done += (size_t)count;
	}
	return 0;
}

static uint64_t get_hole_bytes(void)
{
	return (uint64_t)staging_call(STAGING_GET_HOLE_BYTES, NULL, 0, NULL, 0);
}

static void report_failure(const struct error *why, bool is_over_limit)
{
	staging_call(STAGING_ENTRY_FAILED, NULL, is_over_limit ? ENTRY_TOO_LARGE : ENTRY_UNWRITABLE,
		     why->text, sizeof(why->text));
}

const struct archive_parent staging_parent = { remove_file, select_file,    link_file,
					       write_file,  get_hole_bytes, report_failure };
