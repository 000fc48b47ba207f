/*
 * Recognizes the changes that the agent makes at boot. One counts only if it matches to the byte.
 */
#include <string.h>

#include "change.h"
#include "hosts.h"
#include "lookup.h"
#include "pattern.h"
#include "root_setup.h"
#include "text.h"

static bool is_plain(const struct file *file, mode_t mode)
{
	return file->mode == mode && !file->uid && !file->gid && !file->attributes.count &&
	       !file->attributes.capabilities.name;
}

static bool is_our_directory(const struct comparer_options *options, const char *path)
{
	static const char *const always[] = { ROOT_SETUP_MOUNT_POINTS, "/etc" };

	FOR_EACH (directory, always)
		if (strcmp(*directory, path) == 0)
			return true;
	FOR_EACH_TEXT (volume, options->volumes)
		if (path_is_within(*volume, path))
			return true;
	return options->directory && path_is_within(options->directory, path);
}

static bool holds(const struct file *file, const char *text)
{
	AUTO_FREE char *contents = file->size == strlen(text) ? contents_load(file) : NULL;

	return contents && memcmp(contents, text, file->size) == 0;
}

/* The start of the /etc/hostname that the root had before, as the agent would have read it. */
static void read_hostname_file(struct side *side, char text[HOSTNAME_FILE_MAX_BYTES])
{
	AUTO_CLOSE_FILE struct file file;

	if (lookup_open(side, "/etc/hostname", &file) && file_is(&file, S_IFREG))
		contents_read(&file, 0, text, MIN(file.size, HOSTNAME_FILE_MAX_BYTES - 1));
}

static bool is_completed(const struct file *after, const char *old, const char *hostname,
			 const char *init_hostname)
{
	AUTO_FREE char *expected = must_have(hosts_complete(old, hostname, init_hostname));

	return holds(after, expected);
}

/* An init may not have run, and a clone's name may not have been written yet. */
static bool is_our_hosts(const struct change *change)
{
	const char *hostname = change->comparer->options.hostname;
	const struct file *before = change->before, *after = change->after;
	char configured[HOSTNAME_FILE_MAX_BYTES] = "";

	if (before && (!file_is(before, S_IFREG) || before->size > HOSTS_MAX_BYTES))
		return false;
	AUTO_FREE char *old = before ? contents_load(before) : must_have(strdup(""));
	if (before && strlen(old) != before->size)
		return false;
	read_hostname_file(&change->comparer->sides[BEFORE], configured);
	const char *init_hostname = hosts_parse_hostname(configured);
	return is_completed(after, old, hostname, NULL) ||
	       is_completed(after, old, hostname, init_hostname) ||
	       is_completed(after, old, NULL, NULL);
}

/* When the agent writes an existing file, only its contents change. */
static bool is_written(const struct change *change, const char *path, mode_t mode)
{
	return strcmp(change->path, path) == 0 &&
	       (change->before ? change->differs == BIT(ASPECT_CONTENT)
			       : is_plain(change->after, S_IFREG | mode));
}

bool change_is_ours(const struct change *change)
{
	const struct comparer_options *options = &change->comparer->options;
	char line[64] = "";

	if (!change->after)
		return false;
	if (is_written(change, ROOT_SETUP_HOSTS, 0644))
		return is_our_hosts(change);
	if (is_written(change, ROOT_SETUP_MACHINE_ID, 0444) ||
	    (change->before && is_written(change, ROOT_SETUP_DBUS_ID, 0444)))
		return options->machine_id &&
		       text_append(line, sizeof(line), "%s\n", options->machine_id) &&
		       holds(change->after, line);
	if (strcmp(change->path, ROOT_SETUP_MOUNT_TABLE) == 0 && !change->before)
		return is_plain(change->after, S_IFLNK | 0777) &&
		       holds(change->after, ROOT_SETUP_MOUNT_TABLE_TARGET);
	if (is_written(change, ROOT_SETUP_RESOLVER, 0644))
		return options->has_gateway && !change->before && !change->after->size;
	return !change->before && is_plain(change->after, S_IFDIR | 0755) &&
	       is_our_directory(options, change->path);
}
