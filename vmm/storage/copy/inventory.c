#include "inventory.h"

#include <string.h>

#include "holes.h"
#include "inodes.h"
#include "supervisor_protocol.h"

char *inventory_to_hex(const uint8_t *hash, char text[INVENTORY_HEX_BYTES])
{
	for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
		text[2 * i] = "0123456789abcdef"[hash[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[hash[i] & 15];
	}
	text[INVENTORY_HEX_BYTES - 1] = '\0';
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

static bool add_digest(struct inventory *inventory, const char *path,
		       const struct inventory_digest *digest)
{
	if (!make_room(inventory))
		return false;
	memcpy(inventory->hashes[inventory->count++], digest->hash, sizeof(digest->hash));
	inventory->total_bytes += digest->size;
	if (inventory->count <= COPY_RESULT_MAX_LINES) {
		struct inventory_file file = { .digest = *digest };

		snprintf(file.path, sizeof(file.path), "%s", path);
		inventory->list_file(&file);
	}
	return true;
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
	const struct inventory_digest *known = inodes_find(&inventory->linked, file);
	struct inventory_digest digest = { .size = inventory->file_bytes,
					   .lacks_holes = inventory->has_skipped };

	if (known)
		return add_digest(inventory, path, known);
	SHA256_Final(digest.hash, &inventory->file);
	return add_digest(inventory, path, &digest) &&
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
	inventory->is_out_of_memory |= !size && !end_file(inventory, path, file);
}

static int compare_hashes(const void *a, const void *b)
{
	return memcmp(a, b, SHA256_DIGEST_LENGTH);
}

/* The sum is over the sorted hashes, one to a line, so that the usual tools can repeat it. */
int inventory_sum_up(struct inventory *inventory, struct inventory_summary *summary,
		     struct error *err)
{
	char line[INVENTORY_HEX_BYTES];
	SHA256_CTX all;

	if (inventory->count)
		qsort(inventory->hashes, inventory->count, sizeof(*inventory->hashes),
		      compare_hashes);
	SHA256_Init(&all);
	for (size_t i = 0; i < inventory->count; i++) {
		inventory_to_hex(inventory->hashes[i], line)[sizeof(line) - 1] = '\n';
		SHA256_Update(&all, line, sizeof(line));
	}
	*summary = (struct inventory_summary){ .files = inventory->count,
					       .bytes = inventory->total_bytes };
	SHA256_Final(summary->hash, &all);
	free(inventory->hashes);
	inodes_free(&inventory->linked);
	return inventory->is_out_of_memory ? fail(err, "out of memory") : 0;
}
