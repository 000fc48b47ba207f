/*
 * Imports a container's root as an image. If the root is an overlay of a manager's layers, which
 * never change, those layers and the upper layer's entries identify it, and the image is cached for
 * the next container.
 */
#include <fcntl.h>
#include <fts.h>
#include <mntent.h>
#include <sodium.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "fd.h"
#include "host.h"
#include "tree.h"

#define KEPT "oci/"
#define ONCE "oci-once/"
/* A folder in the state directory. Each cached image has a lock file, touched at each use. */
#define USES "oci-roots"
#define KEEP_S (7 * 86400L)
#define KEY_BYTES 16

typedef crypto_generichash_state hash_state;

PRINTF_LIKE(2) static void hash_add(hash_state *hash, const char *format, ...)
{
	char text[3 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	crypto_generichash_update(hash, (const uint8_t *)text, strlen(text) + 1);
}

/* The options of the topmost mount on ROOT, if that is an overlay. To be freed. */
static char *find_overlay(const char *root)
{
	AUTO_FCLOSE FILE *table = setmntent("/proc/self/mounts", "re");
	static char line[256 * KIB];
	char *options = NULL;
	struct mntent entry;

	while (table && getmntent_r(table, &entry, line, sizeof(line))) {
		if (strcmp(entry.mnt_dir, root) != 0)
			continue;
		free(options);
		options = strcmp(entry.mnt_type, "overlay") == 0 ? strdup(entry.mnt_opts) : NULL;
	}
	return options;
}

/* containerd has STORE/N/fs, and Podman and Docker STORE/ID/diff. Returns the size of STORE. */
static size_t measure_store(const char *layer)
{
	const char *leaf = strrchr(layer, '/');
	const char *own = leaf ? memrchr(layer, '/', (size_t)(leaf - layer)) : NULL;

	return own && (strcmp(leaf, "/fs") == 0 || strcmp(leaf, "/diff") == 0)
		       ? (size_t)(own - layer)
		       : 0;
}

/* A manager may reuse a layer's path, so the hash also has the directory's inode and ctime. */
static bool add_layer(hash_state *hash, const char *given, const char *upper, size_t store)
{
	char joined[2 * PATH_MAX], path[PATH_MAX];
	struct stat status;

	snprintf(joined, sizeof(joined), "%.*s/%s", given[0] == '/' ? 0 : (int)store, upper, given);
	if (!realpath(joined, path) || stat(path, &status) < 0 || measure_store(path) != store ||
	    strncmp(path, upper, store) != 0)
		return false;
	hash_add(hash, "%s %lu %ld.%ld", path, status.st_ino, status.st_ctim.tv_sec,
		 status.st_ctim.tv_nsec);
	return true;
}

static int compare(const FTSENT **one, const FTSENT **other)
{
	return strcmp((*one)->fts_name, (*other)->fts_name);
}

/*
 * A manager makes mount points in the upper layer. If it has any other content, the root is not
 * cached.
 */
static bool add_upper(hash_state *hash, const char *upper)
{
	FTS *tree =
		fts_open((char *[]){ (char *)upper, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, compare);
	bool is_known = tree;

	for (const FTSENT *entry; is_known && (entry = fts_read(tree));) {
		const struct stat *status = entry->fts_statp;
		char link[PATH_MAX] = "", opaque[2] = "";

		is_known = entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
			   (entry->fts_info == FTS_F && !status->st_size) ||
			   (entry->fts_info == FTS_SL &&
			    readlink(entry->fts_path, link, PATH_MAX - 1) > 0);
		lgetxattr(entry->fts_path, "trusted.overlay.opaque", opaque, 1);
		is_known &= lgetxattr(entry->fts_path, "trusted.overlay.redirect", NULL, 0) < 0;
		hash_add(hash, "%o %u %u %s %zu %s %s", status->st_mode, status->st_uid,
			 status->st_gid, opaque, strlen(link), link,
			 entry->fts_path + strlen(upper));
	}
	if (tree)
		fts_close(tree);
	return is_known;
}

static bool identify(const char *root, char key[2 * KEY_BYTES + 1])
{
	AUTO_FREE char *options = find_overlay(root);
	char *rest = options, *lower = NULL, *upper = NULL;
	uint8_t digest[KEY_BYTES];
	hash_state hash;

	for (char *option; (option = strsep(&rest, ","));) {
		lower = (char *)text_after(option, "lowerdir=") ?: lower;
		upper = (char *)text_after(option, "upperdir=") ?: upper;
	}
	size_t store = lower && upper && upper[0] == '/' ? measure_store(upper) : 0;
	if (!store)
		return false;
	crypto_generichash_init(&hash, NULL, 0, sizeof(digest));
	for (const char *layer; (layer = strsep(&lower, ":"));)
		if (!add_layer(&hash, layer, upper, store))
			return false;
	if (!add_upper(&hash, upper))
		return false;
	crypto_generichash_final(&hash, digest, sizeof(digest));
	return sodium_bin2hex(key, 2 * KEY_BYTES + 1, digest, sizeof(digest));
}

static int import(const char *root, const char *image, uint64_t jail, struct error *err)
{
	const struct vmm_image_options options = { sizeof(options), .jail = jail,
						   .warn = log_warning, .is_root = true };

	return LIBVMM(err, vmm_image_import, root, image, &options);
}

static void note_found(void *is_found, const struct vmm_image_info *image)
{
	*(bool *)is_found = !image->problem;
}

/*
 * Removes cached images that are no longer used. Their lock files stay, since another process may
 * be about to lock one.
 */
static void forget_unused(int uses)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(uses, ".");
	struct stat status;

	for (const char *key; listing && (key = tree_next(listing));) {
		AUTO_CLOSE int lock = openat(uses, key, O_RDONLY | O_CLOEXEC);
		char image[NAME_MAX + sizeof(KEPT)];

		snprintf(image, sizeof(image), KEPT "%s", key);
		if (flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &status) == 0 &&
		    status.st_mtime + KEEP_S < time(NULL))
			vmm_image_remove(image, NULL);
	}
}

static int provide_kept(const char *root, const char *key, const char *image, uint64_t jail,
			struct error *err)
{
	char path[PATH_MAX];
	bool is_found = false;

	snprintf(path, sizeof(path), "%s/" USES "/", getenv("VMM_HOME"));
	AUTO_CLOSE int uses = tree_make_parents(path, 0700) < 0 ? -1 : tree_open(AT_FDCWD, path);
	AUTO_CLOSE int lock = uses < 0 ? -1 : openat(uses, key, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (lock < 0 || flock(lock, LOCK_EX) < 0 || futimens(lock, NULL) < 0)
		return fail_errno(err, "cannot write to %s", path);
	vmm_image_list(image, note_found, &is_found, NULL);
	if (is_found)
		return 0;
	forget_unused(uses);
	return import(root, image, jail, err);
}

int root_provide(struct container *container, const char *root, uint64_t jail,
		 char image[ROOT_NAME_BYTES], struct error *err)
{
	char key[2 * KEY_BYTES + 1];

	if (identify(root, key)) {
		snprintf(image, ROOT_NAME_BYTES, KEPT "%s", key);
		return provide_kept(root, key, image, jail, err);
	}
	snprintf(image, ROOT_NAME_BYTES, ONCE);
	frontend_append_random(image, ROOT_NAME_BYTES, 20);
	return state_update(container, json_pack("{ss}", "image", image), err)
		       ?: import(root, image, jail, err);
}
