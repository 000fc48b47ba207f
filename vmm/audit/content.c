#include "content.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "chain.h"
#include "clock.h"
#include "fd.h"
#include "layer.h"
#include "text.h"

#define NO_DIGEST \
	"has changed its size or time, and no digest of it is known; if its bytes are the same, "

int content_take_digest(int fd, char digest[FINGERPRINT_BYTES], struct error *err)
{
	struct stat status;

	digest[0] = '\0';
	if (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
		return 0;
	return fingerprint_take(fd, FINGERPRINT_DISK, UINT64_MAX, digest, err) < 0 ? -1 : 0;
}

char *content_make_stamp(const char *digest, const char *option)
{
	char *stamp;

	return asprintf(&stamp, "%s %s", digest, option) < 0 ? NULL : stamp;
}

static void find_digest(const struct checkpoint *saved, const char *option,
			char digest[FINGERPRINT_BYTES])
{
	digest[0] = '\0';
	FOR_EACH_TEXT (stamp, saved ? saved->stamps : NULL) {
		const char *space = strchr(*stamp, ' ');

		if (space && strcmp(space + 1, option) == 0)
			snprintf(digest, FINGERPRINT_BYTES, "%.*s", (int)(space - *stamp), *stamp);
	}
}

static int check_digest(int fd, const char *wanted, struct error *err)
{
	char digest[FINGERPRINT_BYTES];

	if (content_take_digest(fd, digest, err) < 0)
		return -1;
	return strcmp(digest, wanted) == 0
		       ? 0
		       : fail(err,
			      "has changed: it does not hold the bytes that the guest had; put "
			      "those back");
}

static int check_stamp(int fd, const struct checkpoint *saved, struct error *err)
{
	return !saved || !saved->stamps || checkpoint_has_stamp_of(saved, fd)
		       ? 0
		       : fail(err, NO_DIGEST "put back its modification time");
}

/* If the root has no layer, or only a new one, then nothing depends on its bytes. */
static int check_lowest_layer(int fd, const struct record *record, int directory, struct error *err)
{
	struct layer_header header;
	struct chain chain;

	if (chain_parse(record->frozen, &chain, err) < 0)
		return fail_within(err, "cannot be checked: ");
	AUTO_CLOSE int layer =
		openat(directory, chain.count ? chain.links[0].file : record_top(record),
		       O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd_read_at(layer, &header, sizeof(header), 0) != sizeof(header) ||
	    layer_matches_parent(&header, fd))
		return 0;
	return fail(err, NO_DIGEST "put back its time with: touch -d @%lu.%09lu FILE",
		    header.parent_modified_ns / NS_PER_S, header.parent_modified_ns % NS_PER_S);
}

int content_check_root(int fd, const struct record *record, const struct checkpoint *saved,
		       int directory, struct error *err)
{
	char digest[FINGERPRINT_BYTES];

	find_digest(saved, "", digest);
	if (record->rootfs_digest)
		snprintf(digest, sizeof(digest), "%s", record->rootfs_digest);
	if (digest[0])
		return check_digest(fd, digest, err);
	if (check_lowest_layer(fd, record, directory, err) == 0 && check_stamp(fd, saved, err) == 0)
		return 0;
	/*
	 * An image's disk is in our own store and is named for its digest, so it is read only if
	 * its size or time has changed.
	 */
	if (!record->image_disk)
		return -1;
	text_append(digest, sizeof(digest), "blocks:%s", record->image_disk);
	return check_digest(fd, digest, err);
}

int content_check_disk(int fd, const char *option, const struct checkpoint *saved,
		       struct error *err)
{
	char digest[FINGERPRINT_BYTES];

	find_digest(saved, option, digest);
	return digest[0] ? check_digest(fd, digest, err) : check_stamp(fd, saved, err);
}
