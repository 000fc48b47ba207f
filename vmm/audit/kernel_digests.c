#include "kernel_digests.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#define XXH_NO_STREAM
#include <xxhash.h>

#include "program.h"

#define LIST_NAME "kernel-digests"

struct mapping {
	void *bytes;
	size_t size;
};

static void unmap(struct mapping *mapping)
{
	if (mapping->bytes != MAP_FAILED)
		munmap(mapping->bytes, mapping->size);
}

#define AUTO_UNMAP __attribute__((cleanup(unmap)))

/*
 * To read the kernel would cost as much as its checksum, so it is mapped, like the programs that
 * were installed with it. Since Linux 5.14, an unreadable page is an error here and not a signal.
 */
static int map(int kernel, struct mapping *mapping)
{
	struct stat status;

	if (fstat(kernel, &status) < 0)
		return -1;
	mapping->size = (size_t)status.st_size;
	mapping->bytes = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, kernel, 0);
	if (mapping->bytes == MAP_FAILED)
		return -1;
	return madvise(mapping->bytes, mapping->size, MADV_POPULATE_READ) < 0 && errno != EINVAL
		       ? -1
		       : 0;
}

/* The check covers the hash too, so that an entry that has been damaged matches no kernel. */
static void make_check(XXH128_hash_t checksum, const uint8_t hash[SHA256_BYTES],
		       uint8_t check[SHA256_BYTES])
{
	struct sha256 sha256;

	sha256_begin(&sha256);
	sha256_add(&sha256, &checksum, sizeof(checksum));
	sha256_add(&sha256, hash, SHA256_BYTES);
	sha256_end(&sha256, check);
}

int kernel_digests_compute(int kernel, struct kernel_digest *entry)
{
	AUTO_UNMAP struct mapping mapping = { .bytes = MAP_FAILED };

	if (map(kernel, &mapping) < 0)
		return -1;
	sha256_of(mapping.bytes, mapping.size, entry->hash);
	make_check(XXH3_128bits(mapping.bytes, mapping.size), entry->hash, entry->check);
	return 0;
}

bool kernel_digests_find(int kernel, uint8_t hash[SHA256_BYTES])
{
	AUTO_UNMAP struct mapping mapping = { .bytes = MAP_FAILED };
	struct kernel_digest entry;
	struct error ignored;
	char path[PATH_MAX];
	uint8_t check[SHA256_BYTES];

	if (program_find(LIST_NAME, path, &ignored) < 0)
		return false;
	AUTO_FCLOSE FILE *list = fopen(path, "re");
	if (!list || map(kernel, &mapping) < 0)
		return false;
	XXH128_hash_t checksum = XXH3_128bits(mapping.bytes, mapping.size);
	while (fread(&entry, sizeof(entry), 1, list) == 1) {
		make_check(checksum, entry.hash, check);
		if (memcmp(check, entry.check, sizeof(check)) == 0) {
			memcpy(hash, entry.hash, sizeof(entry.hash));
			return true;
		}
	}
	return false;
}
