#include "inventory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "holes.h"
#include "inodes.h"
#include "rpc.h"
#include "text.h"
#include "tree.h"

#define HEX_BYTES (2 * SHA256_DIGEST_LENGTH + 1)
#define MAX_PATH_BYTES 512 /* of a file in the log */

struct digest {
	uint8_t hash[SHA256_DIGEST_LENGTH];
	uint64_t size;
	bool lacks_holes;
};

static char *to_hex(const uint8_t *hash, char text[HEX_BYTES])
{
	for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
		text[2 * i] = "0123456789abcdef"[hash[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[hash[i] & 15];
	}
	text[HEX_BYTES - 1] = '\0';
	return text;
}

static bool make_room(struct inventory *inventory)
{
	if (inventory->count < inventory->capacity)
		return true;
	size_t capacity = 2 * inventory->capacity + COPY_RESULT_MAX_LINES;
	void *hashes = reallocarray(inventory->hashes, capacity, sizeof(*inventory->hashes));
	if (!hashes)
		return false;
	inventory->hashes = hashes;
	inventory->capacity = capacity;
	return true;
}

static bool list_file(struct inventory *inventory, const char *path, const struct digest *digest)
{
	char hex[HEX_BYTES], *line;
	struct error ignored;

	if (!make_room(inventory))
		return false;
	memcpy(inventory->hashes[inventory->count++], digest->hash, sizeof(digest->hash));
	inventory->total_bytes += digest->size;
	return inventory->count > COPY_RESULT_MAX_LINES ||
	       (asprintf(&line, "%s%s %lu %.*s", digest->lacks_holes ? "sparse:" : "",
			 to_hex(digest->hash, hex), digest->size, MAX_PATH_BYTES - 1, path) >= 0 &&
		text_list_append(&inventory->lines, line, &ignored) == 0);
}

static void begin_file(struct inventory *inventory, const struct stat *file)
{
	SHA256_Init(&inventory->file);
	inventory->file_bytes = 0;
	inventory->has_skipped = false;
	inventory->skips_holes = holes_in(file) > inventory->hole_budget_bytes;
}

static void add_hole(struct inventory *inventory, uint64_t size)
{
	static uint8_t zeros[64 * KIB];

	inventory->has_skipped |= inventory->skips_holes;
	if (inventory->skips_holes)
		return;
	inventory->hole_budget_bytes -= MIN(size, inventory->hole_budget_bytes);
	for (; size; size -= MIN(size, sizeof(zeros)))
		SHA256_Update(&inventory->file, zeros, MIN(size, sizeof(zeros)));
}

static bool end_file(struct inventory *inventory, const char *path, const struct stat *file)
{
	const struct digest *known = inodes_find(&inventory->linked, file);
	struct digest digest = { .size = inventory->file_bytes,
				 .lacks_holes = inventory->has_skipped };

	if (known)
		return list_file(inventory, path, known);
	SHA256_Final(digest.hash, &inventory->file);
	return list_file(inventory, path, &digest) &&
	       (file->st_nlink == 1 ||
		inodes_add(&inventory->linked, file, &digest, sizeof(digest)));
}

void inventory_add(struct inventory *inventory, const char *path, const struct stat *file,
		   const void *data, size_t size)
{
	if (!inventory->is_in_file)
		begin_file(inventory, file);
	if (data)
		SHA256_Update(&inventory->file, data, size);
	else if (size)
		add_hole(inventory, size);
	inventory->file_bytes += size;
	inventory->is_in_file = size;
	inventory->is_short |= !size && !end_file(inventory, path, file);
}

static int add_file(struct inventory *inventory, int parent, const char *name, const char *path,
		    const struct stat *file)
{
	static uint8_t buffer[256 * KIB];

	if (inodes_find(&inventory->linked, file)) {
		inventory_add(inventory, path, file, NULL, 0);
		return 0;
	}
	AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct sparse_reader reader = sparse_open(fd, holes_in(file));
	ssize_t size = -1;
	for (uint64_t hole; fd >= 0 && size &&
			    (size = sparse_read(&reader, buffer, sizeof(buffer), &hole)) >= 0;) {
		if (hole)
			inventory_add(inventory, path, file, NULL, hole);
		inventory_add(inventory, path, file, buffer, (size_t)size);
	}
	return (int)size;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int add_directory(struct inventory *inventory, int parent, const char *name,
			 const char *path, struct error *err)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(parent, name);

	for (const char *child; listing && (child = tree_next(listing));) {
		char below[MAX_PATH_BYTES] = "";

		text_append(below, sizeof(below), "%s%s%s", path,
			    path[0] && path[strlen(path) - 1] == '/' ? "" : "/", child);
		if (inventory_add_tree(inventory, dirfd(listing), child, below, err) < 0)
			return -1;
	}
	return errno ? fail_errno(err, "cannot read the copy of %s", path) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int inventory_add_tree(struct inventory *inventory, int parent, const char *name,
		       const char *source, struct error *err)
{
	struct stat status;
	int result = 0;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return fail_errno(err, "cannot read the copy of %s", source);
	if (S_ISLNK(status.st_mode))
		return 0;
	mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
	bool is_closed = needed & ~status.st_mode;
	if (is_closed)
		(void)!fchmodat(parent, name, (status.st_mode | needed) & ALLPERMS, 0);
	if (S_ISDIR(status.st_mode))
		result = add_directory(inventory, parent, name, source, err);
	else if (add_file(inventory, parent, name, source, &status) < 0)
		result = fail_errno(err, "cannot read the copy of %s", source);
	if (is_closed)
		(void)!fchmodat(parent, name, status.st_mode & ALLPERMS, 0);
	/* To read it has changed a time that the copy is to have. */
	utimensat(parent, name, (struct timespec[]){ status.st_atim, status.st_mtim },
		  AT_SYMLINK_NOFOLLOW);
	return result;
}

static int compare_hashes(const void *a, const void *b)
{
	return memcmp(a, b, SHA256_DIGEST_LENGTH);
}

/* Of the hashes alone, in order and one to a line, so that the usual tools can repeat it. */
static void sum_up(struct inventory *inventory, char digest[HEX_BYTES])
{
	uint8_t hash[SHA256_DIGEST_LENGTH];
	SHA256_CTX all;

	if (inventory->count)
		qsort(inventory->hashes, inventory->count, sizeof(*inventory->hashes),
		      compare_hashes);
	SHA256_Init(&all);
	for (size_t i = 0; i < inventory->count; i++) {
		to_hex(inventory->hashes[i], digest)[HEX_BYTES - 1] = '\n';
		SHA256_Update(&all, digest, HEX_BYTES);
	}
	SHA256_Final(hash, &all);
	to_hex(hash, digest);
}

static int send_note(const struct copy_request *copy, uint64_t task, struct copy_contents contents,
		     struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, (struct api_listener){ 0 });
	return rpc_call(&rpc, REQUEST(copy_result_request, copy->to, task, contents), err) < 0 &&
			       err->code == VMM_ERROR_HOST
		       ? -1
		       : 0;
}

int inventory_send(struct inventory *inventory, const struct copy_request *copy, uint64_t task,
		   struct error *err)
{
	char digest[HEX_BYTES];

	if (inventory->is_short)
		return fail(err, "out of memory");
	sum_up(inventory, digest);
	return send_note(copy, task,
			 (struct copy_contents){ inventory->count, inventory->total_bytes, digest,
						 .lines = inventory->lines },
			 err);
}

void inventory_send_failure(const struct copy_request *copy, uint64_t task, enum copy_cause cause,
			    const struct error *why)
{
	struct error ignored;

	send_note(copy, task, (struct copy_contents){ .failure = why->text, .cause = cause },
		  &ignored);
}
