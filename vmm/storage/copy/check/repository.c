#include "repository.h"

#include <fcntl.h>
#include <string.h>

#include "staging_client.h"
#include "text.h"
#include "tree.h"

#define SHA1_DIGITS 40

static bool is_staged(struct overlay overlay, const char *name)
{
	struct stat status;

	return overlay.staged >= 0 &&
	       fstatat(overlay.staged, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static mode_t existing_mode(struct overlay overlay, const char *name)
{
	return overlay.exists ? staging_existing_mode(name, NULL) : 0;
}

static bool has(void *context, const char *name)
{
	const struct overlay *overlay = context;

	return is_staged(*overlay, name) || existing_mode(*overlay, name);
}

static bool was_repository(struct overlay overlay)
{
	return git_is_repository(has, &(struct overlay){ -1, overlay.exists });
}

enum git_role repository_role(enum git_role parent, const char *name, struct overlay overlay)
{
	/* People keep working trees in bare repositories. No copy can have made that file. */
	if (parent != GIT_OUTSIDE && S_ISREG(existing_mode(overlay, ".git")))
		parent = GIT_OUTSIDE;
	return git_role_of(parent, name, S_IFDIR, git_is_repository(has, &overlay));
}

bool repository_would_adopt(struct overlay overlay)
{
	return overlay.exists && git_is_repository(has, &overlay) && !was_repository(overlay) &&
	       staging_call(STAGING_HOLDS_ANY, NULL, 0, NULL, 0);
}

/* Loose objects and packs are named by their hashes. */
static bool has_long_hashes(int repository)
{
	AUTO_CLOSEDIR DIR *objects = tree_list(repository, "objects");

	for (const char *name; objects && (name = tree_next(objects));) {
		AUTO_CLOSEDIR DIR *files = tree_list(dirfd(objects), name);

		for (const char *file; files && (file = tree_next(files));) {
			size_t digits =
				strspn(text_after(file, "pack-") ?: file, "0123456789abcdef");

			if (digits >= SHA1_DIGITS - 2)
				return digits > SHA1_DIGITS;
		}
	}
	return false;
}

static bool is_new(struct overlay overlay)
{
	return !was_repository(overlay) && !existing_mode(overlay, "config") &&
	       !existing_mode(overlay, "index");
}

bool repository_has_sha256(struct overlay overlay)
{
	return is_new(overlay) ? has_long_hashes(overlay.staged)
			       : staging_call(STAGING_HAS_SHA256, NULL, 0, NULL, 0) > 0;
}

int repository_write_format(struct overlay overlay, bool has_sha256)
{
	uint64_t format = (has_sha256 ? GIT_FORMAT_SHA256 : 0U) |
			  (is_staged(overlay, "reftable") ? GIT_FORMAT_REFTABLE : 0U);

	return format && is_new(overlay)
		       ? (int)staging_call(STAGING_WRITE_GIT_CONFIG, NULL, format, NULL, 0)
		       : 0;
}
