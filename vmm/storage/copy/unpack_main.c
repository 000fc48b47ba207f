/* vmm-unpack: the only program on the host that parses an archive from a guest. */
#include <string.h>

#include "jail_child.h"
#include "jails.h"
#include "staging_client.h"

static struct unpacker_config config;

/* FAT and some shared file systems have no hard links. The guest then sends each name's bytes. */
static int link_or_start_again(const char *path)
{
	static struct unpack_result result;

	if (staging_parent.link(path) == 0)
		return 0;
	result.outcome = UNPACK_NEEDS_PLAIN;
	if (!config.is_plain && (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS))
		staging_finish(STAGING_UNPACKED, &result, sizeof(result));
	return -1;
}

static enum unpack_outcome unpack(struct archive_stream *archive, int directory,
				  struct unpack_result *result)
{
	struct error err;
	int kind = archive_peek(archive, &err);
	bool follows = kind == ARCHIVE_LINK && config.follows_link;

	result->is_tree = kind == ARCHIVE_DIRECTORY;
	if (kind >= 0 && (follows ? archive_take_link(archive, result->text, &err)
				  : archive_unpack(archive, directory, STAGING_TOP, &err)) == 0)
		return follows ? UNPACK_FOUND_LINK : UNPACK_DONE;
	snprintf(result->text, sizeof(result->text), "%s", err.text);
	return archive->broken	       ? UNPACK_CUT_SHORT
	       : archive->is_too_large ? UNPACK_TOO_LARGE
	       : archive->refused      ? UNPACK_REFUSED
				       : UNPACK_FAILED;
}

int main(void)
{
	static struct archive_stream
		archive; /* An initializer would put its buffer in the executable. */
	static const char *exclude[sizeof(config.exclude) / 2];
	struct archive_parent parent = staging_parent;
	struct unpack_result result = { 0 };
	int fds[2];

	jail_begin(&config, sizeof(config), fds, ARRAY_LEN(fds));
	const char *pattern = config.exclude;
	for (size_t i = 0; i < config.exclude_count; i++, pattern += strlen(pattern) + 1)
		exclude[i] = pattern;
	parent.link = link_or_start_again;
	archive.fd = fds[0];
	archive.parent = &parent;
	archive.exclude = exclude;
	archive.limit_bytes = config.limit_bytes;
	archive.umask = umask(0);
	archive_name_top(&archive, config.source);
	unpacker_enter_jail(fds[1], config.limit_bytes);
	result.outcome = unpack(&archive, fds[1], &result);
	result.tally = archive.tally;
	staging_finish(STAGING_UNPACKED, &result, sizeof(result));
}
