/* E2B's Filesystem service. */
#include <poll.h>
#include <sys/stat.h>

#include "clock.h"
#include "reply.h"

#define TIMEOUT_MS 600000 /* for all but a watch and a transfer */

int files_open(const struct call *call, struct vmm_file_options options, struct vmm_file **file,
	       struct error *err)
{
	options.size = sizeof(options);
	options.user = call->user[0] ? call->user : NULL;
	options.cancel_socket = (uint64_t)call->http->peer->fd;
	return LIBVMM(err, vmm_file_open, call->sandbox.handle, &options, file);
}

static json_t *describe(const struct vmm_file_info *info)
{
	uint64_t mode = info->target_mode ?: info->mode;
	char permissions[] = "-rwxrwxrwx", time[CLOCK_TEXT_BYTES];
	bool is_link = S_ISLNK(info->mode);

	permissions[0] = (char)(is_link ? 'L' : S_ISDIR(mode) ? 'd' : '-');
	for (unsigned i = 1; permissions[i]; i++)
		if (!(info->mode & BIT(9 - i)))
			permissions[i] = '-';
	clock_format(info->modified_at_ms, time);
	return json_pack(
		"{so ss so so so ss so so ss sb so*}", "name",
		json_text(strrchr(info->path, '/') + (info->path[1] != '\0')), "type",
		S_ISDIR(mode)	? "FILE_TYPE_DIRECTORY"
		: S_ISLNK(mode) ? "FILE_TYPE_SYMLINK"
				: "FILE_TYPE_FILE",
		"path", json_text(info->path), "size", json_sprintf("%lu", info->size_bytes),
		"mode", json_count(mode & ACCESSPERMS), "permissions", permissions, "owner",
		json_text(info->owner), "group", json_text(info->group), "modifiedTime", time,
		"isSymlink", is_link, "symlinkTarget", is_link ? json_text(info->link) : NULL);
}

/* Opens the file that the member NAME names, and waits for the guest's first entry. */
static int begin(const struct call *call, const char *name, struct vmm_file_options options,
		 struct vmm_file **file, const struct vmm_file_info **info, struct error *err)
{
	bool takes_default = options.action == VMM_FILE_LIST || options.action == VMM_FILE_WATCH;

	options.path = ".";
	options.timeout_ms = options.action == VMM_FILE_WATCH ? 0 : TIMEOUT_MS;
	if ((!takes_default || member_find(call->body, name)) &&
	    member_needed_text(call->body, name, &options.path, err) < 0)
		return -1;
	if (files_open(call, options, file, err) < 0)
		return -1;
	return LIBVMM(err, vmm_file_next, *file, info);
}

static int act(struct call *call, const char *name, struct vmm_file_options options,
	       struct error *err)
{
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	const struct vmm_file_info *info;

	if (begin(call, name, options, &file, &info, err) < 0)
		return -1;
	json_auto_t *answer = json_pack("{so*}", "entry", info ? describe(info) : NULL);
	/* Read to the end, or the audit log would show the operation as killed. */
	return (info ? LIBVMM(err, vmm_file_next, file, &info) : 0)
		       ?: reply_json(call, HTTP_STATUS_OK, json_incref(answer), err);
}

int files_stat(struct call *call, struct error *err)
{
	return act(call, "path", (struct vmm_file_options){ .action = VMM_FILE_STAT }, err);
}

int files_make_directory(struct call *call, struct error *err)
{
	return act(call, "path", (struct vmm_file_options){ .action = VMM_FILE_MAKE_DIRECTORY },
		   err);
}

int files_remove(struct call *call, struct error *err)
{
	return act(call, "path", (struct vmm_file_options){ .action = VMM_FILE_REMOVE }, err);
}

int files_move(struct call *call, struct error *err)
{
	struct vmm_file_options options = { .action = VMM_FILE_MOVE };

	return member_needed_text(call->body, "destination", &options.destination, err)
		       ?: act(call, "source", options, err);
}

/* The list is streamed, since the guest chooses how long it is. */
int files_list(struct call *call, struct error *err)
{
	struct vmm_file_options options = { .action = VMM_FILE_LIST };
	static const char opening[] = "{\"entries\":[", closing[] = "]}";
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	const struct vmm_file_info *info;

	if (member_count(call->body, "depth", UINT32_MAX, &options.depth, err) < 0 ||
	    begin(call, "path", options, &file, &info, err) < 0)
		return -1;
	http_begin(call->http, HTTP_STATUS_OK, REPLY_DATA_HEADERS("application/json"),
		   HTTP1_NO_LENGTH);
	http_write(call->http, opening, strlen(opening));
	for (bool is_first = true; !ferror(call->http->peer->out); is_first = false) {
		if (LIBVMM(err, vmm_file_next, file, &info) < 0)
			return -1;
		if (!info)
			break;
		json_auto_t *entry = describe(info);
		AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT | JSON_SAFELY);
		if (!text)
			return fail(err, "out of memory");
		http_write(call->http, ",", !is_first);
		http_write(call->http, text, strlen(text));
	}
	http_write(call->http, closing, strlen(closing));
	return http_end(call->http, err);
}

static void send_change(struct call *call, const char *directory, const struct vmm_file_info *info)
{
	static const char *const types[] = { [VMM_CHANGE_NONE] = "EVENT_TYPE_UNSPECIFIED",
					     [VMM_CHANGE_CREATED] = "EVENT_TYPE_CREATE",
					     [VMM_CHANGE_WRITTEN] = "EVENT_TYPE_WRITE",
					     [VMM_CHANGE_REMOVED] = "EVENT_TYPE_REMOVE",
					     [VMM_CHANGE_MOVED_AWAY] = "EVENT_TYPE_RENAME",
					     [VMM_CHANGE_RESTAMPED] = "EVENT_TYPE_CHMOD" };
	const char *name = text_after(info->path, directory) ?: info->path;

	reply_message(call,
		      json_pack("{s{so ss}}", "filesystem", "name",
				json_text(name + (*name == '/')), "type", types[info->change]));
}

int files_watch(struct call *call, struct error *err)
{
	struct vmm_file_options options = { .action = VMM_FILE_WATCH };
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	const struct vmm_file_info *info;
	bool is_recursive = false;

	if (member_flag(call->body, "recursive", &is_recursive, err) < 0)
		return -1;
	options.depth = is_recursive ? VMM_UNLIMITED : 1;
	if (begin(call, "path", options, &file, &info, err) < 0)
		return -1;
	AUTO_FREE char *directory = strdup(info->path);
	reply_message(call, json_pack("{s{}}", "start"));
	while (directory && http_flush(call->http, err) == 0) {
		if (peer_await(call->http->peer, vmm_file_fd(file), POLLIN,
			       clock_after_ms(SERVER_KEEPALIVE_MS)) == 0)
			reply_message(call, json_pack("{s{}}", "keepalive"));
		else if (LIBVMM(err, vmm_file_next, file, &info) < 0)
			return -1;
		else if (info)
			send_change(call, directory, info);
		else
			return reply_end(call, err);
	}
	return directory ? -1 : fail(err, "out of memory");
}
