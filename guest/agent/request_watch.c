/* Reports the changes below a directory, with inotify. */
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "new_file.h"
#include "request_private.h"
#include "text.h"

static const struct {
	uint32_t mask;
	enum agent_file_change change;
} changes[] = {
	{ IN_CREATE | IN_MOVED_TO, AGENT_FILE_CREATED },
	{ IN_MODIFY, AGENT_FILE_WRITTEN },
	{ IN_DELETE, AGENT_FILE_REMOVED },
	{ IN_MOVED_FROM, AGENT_FILE_MOVED_AWAY },
	{ IN_ATTRIB, AGENT_FILE_RESTAMPED },
};

/* A process runs only one watch. */
static struct {
	int fd;
	uint64_t deepest; /* The depth of the deepest directory to watch, counted in slashes. */
	size_t capacity;
	char **paths;	       /* They are indexed by inotify's watch descriptor. */
	uint32_t draft_cookie; /* The inotify cookie of the latest rename of a draft. */
} watcher;

static uint64_t count_slashes(const char *path)
{
	uint64_t count = 0;

	for (const char *letter = path; *letter; letter++)
		count += *letter == '/' && letter[1];
	return count;
}

static int watch(const char *path, bool is_directory, struct error *err)
{
	uint32_t mask = IN_ONLYDIR | IN_EXCL_UNLINK;

	if (!is_directory || count_slashes(path) > watcher.deepest)
		return 0;
	FOR_EACH (change, changes)
		mask |= change->mask;
	int number = inotify_add_watch(watcher.fd, path, mask);
	if (number < 0)
		return errno == ENOSPC || errno == ENOMEM ? fail_errno(err, "cannot watch %s", path)
							  : 0;
	if ((size_t)number >= watcher.capacity) {
		size_t capacity = 2 * (size_t)number;

		if (!(watcher.paths = reallocarray(watcher.paths, capacity, sizeof(char *))))
			return fail_errno(err, "cannot watch %s", path);
		while (watcher.capacity < capacity)
			watcher.paths[watcher.capacity++] = NULL;
	}
	free(watcher.paths[number]);
	watcher.paths[number] = strdup(path);
	return 0;
}

/* Reports an entry that came into a new directory before that was watched. */
static int catch_up(const char *path, bool is_directory, struct error *err)
{
	if (text_after(strrchr(path, '/') + 1, NEW_FILE_PREFIX))
		return 0;
	if (watch(path, is_directory, err) < 0 ||
	    request_describe(path, AGENT_FILE_CREATED, err) < 0)
		return -1;
	return is_directory ? 0 : request_describe(path, AGENT_FILE_WRITTEN, err);
}

/*
 * Stops watching PATH. If it has only moved within the tree, it is watched again under its new
 * name.
 */
static void forget(const char *path)
{
	size_t size = strlen(path);

	for (size_t i = 0; i < watcher.capacity; i++)
		if (watcher.paths[i] && strncmp(watcher.paths[i], path, size) == 0 &&
		    (!watcher.paths[i][size] || watcher.paths[i][size] == '/'))
			inotify_rm_watch(watcher.fd, (int)i);
}

/* Whether it is about a draft of new_file.h. Linux calls one that has no name yet "#INODE". */
static bool is_about_draft(const struct inotify_event *event, const char *path)
{
	uint64_t inode;

	return text_after(event->name, NEW_FILE_PREFIX) ||
	       (event->mask & (IN_ATTRIB | IN_MODIFY) && event->name[0] == '#' &&
		text_to_number(event->name + 1, UINT64_MAX, &inode) && access(path, F_OK) < 0);
}

static int pass_on(const struct inotify_event *event, struct error *err)
{
	const char *directory = watcher.paths[event->wd];
	char path[PATH_MAX + NAME_MAX + 1];

	snprintf(path, sizeof(path), "%s/%s", directory[1] ? directory : "", event->name);
	if (is_about_draft(event, path)) {
		watcher.draft_cookie = event->cookie ?: watcher.draft_cookie;
		return 0;
	}
	if (event->mask & IN_MOVED_TO && event->cookie == watcher.draft_cookie)
		return request_describe(path, AGENT_FILE_WRITTEN, err);
	FOR_EACH (change, changes)
		if (event->mask & change->mask && request_describe(path, change->change, err) < 0)
			return -1;
	uint64_t level = count_slashes(path);
	if (!(event->mask & IN_ISDIR) || level > watcher.deepest)
		return 0;
	if (event->mask & IN_MOVED_FROM)
		forget(path);
	if (!(event->mask & (IN_CREATE | IN_MOVED_TO)))
		return 0;
	return watch(path, true, err) < 0
		       ? -1
		       : request_walk(path, watcher.deepest - level + 1,
				      event->mask & IN_CREATE ? catch_up : watch, err);
}

/* Returns 1 while the top directory exists. That has the first watch descriptor. */
static int handle_event(const struct inotify_event *event, struct error *err)
{
	if (event->mask & IN_Q_OVERFLOW)
		return errno = EOVERFLOW, fail(err, "changes came faster than they were read");
	if ((size_t)event->wd >= watcher.capacity || !watcher.paths[event->wd])
		return 1;
	if (event->mask & IN_IGNORED) {
		free(watcher.paths[event->wd]);
		watcher.paths[event->wd] = NULL;
		return event->wd != 1;
	}
	return event->len && pass_on(event, err) < 0 ? -1 : 1;
}

int request_watch(const char *path, uint64_t depth, struct error *err)
{
	static union {
		struct inotify_event aligned;
		char bytes[16 * KIB];
	} events;

	watcher.deepest = count_slashes(path) + MIN(depth, PATH_MAX) - 1;
	if ((watcher.fd = inotify_init()) < 0)
		return fail_errno(err, "cannot watch %s", path);
	if (watch(path, true, err) < 0 ||
	    (depth > 1 && request_walk(path, depth - 1, watch, err) < 0) ||
	    request_describe_directory(path, err) < 0)
		return -1;
	for (ssize_t size; (size = read(watcher.fd, events.bytes, sizeof(events))) > 0;) {
		for (const char *next = events.bytes; next < events.bytes + size;) {
			const struct inotify_event *event = (const void *)next;
			int result = handle_event(event, err);

			if (result <= 0)
				return result;
			next += sizeof(*event) + event->len;
		}
	}
	return fail_errno(err, "cannot watch %s", path);
}
