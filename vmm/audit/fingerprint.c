#include "fingerprint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "home.h"
#include "pages.h"

#define FORMAT 1
#define READ_BYTES (256 * KIB)
#define STRIDE_BYTES (8 * MIB) /* progress is saved to the cache after this much */

/* An entry of the cache. It is written in place, and one that is torn is ignored. */
struct cache_entry {
	struct subject {
		uint64_t format, kind, size;
		struct timespec modified, changed;
	} subject;
	uint64_t offset;
	crypto_hash_sha256_state state;
	uint8_t checksum[crypto_hash_sha256_BYTES];
};

static struct subject subject_of(const struct stat *status, enum fingerprint_kind kind)
{
	return (struct subject){ FORMAT, kind, (uint64_t)status->st_size, status->st_mtim,
				 status->st_ctim };
}

/* The digest can be computed without the cache, so a failure here is not an error. */
static int open_entry(const struct stat *status)
{
	struct error ignored;
	AUTO_CLOSE int cache = home_open(HOME_DIGESTS, &ignored);
	char name[NAME_MAX];

	snprintf(name, sizeof(name), "%lx-%lx", status->st_dev, status->st_ino);
	return openat(cache, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

static void sum_up(struct cache_entry *entry)
{
	crypto_hash_sha256(entry->checksum, (uint8_t *)entry,
			   offsetof(struct cache_entry, checksum));
}

static void load_entry(int file, const struct subject *subject, struct cache_entry *entry)
{
	struct cache_entry stored = { 0 };

	fd_read_at(file, &stored, sizeof(stored), 0);
	*entry = stored;
	entry->subject = *subject;
	sum_up(entry);
	if (memcmp(entry->checksum, stored.checksum, sizeof(stored.checksum)) == 0)
		return;
	entry->offset = 0;
	crypto_hash_sha256_init(&entry->state);
}

static void save_entry(int file, struct cache_entry *entry)
{
	sum_up(entry);
	(void)!pwrite(file, entry, sizeof(*entry), 0);
}

static void add(struct cache_entry *entry, const void *data, size_t size)
{
	crypto_hash_sha256_update(&entry->state, data, size);
}

static int read_more(int fd, struct cache_entry *entry, uint8_t buffer[READ_BYTES])
{
	bool is_disk = entry->subject.kind == FINGERPRINT_DISK;

	if (is_disk) {
		off_t data = lseek(fd, (off_t)entry->offset, SEEK_DATA);

		if (data >= 0)
			entry->offset = align_down((uint64_t)data, PAGE_BYTES);
		else if (errno == ENXIO)
			entry->offset = entry->subject.size;
	}
	size_t size =
		MIN(READ_BYTES, entry->subject.size - MIN(entry->offset, entry->subject.size));
	memset(buffer, 0, READ_BYTES);
	if (fd_read_at(fd, buffer, size, entry->offset) < 0)
		return -1;
	if (!is_disk)
		add(entry, buffer, size);
	for (size_t at = 0; is_disk && at < size; at += PAGE_BYTES) {
		const uint8_t *block = buffer + at;

		if (page_is_zero(block))
			continue;
		add(entry, &(uint64_t){ entry->offset + at }, sizeof(uint64_t));
		add(entry, block, PAGE_BYTES);
	}
	entry->offset += size;
	return 0;
}

int fingerprint_take(int fd, enum fingerprint_kind kind, uint64_t budget_bytes,
		     char digest[FINGERPRINT_BYTES], struct error *err)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	struct stat status;
	struct cache_entry entry;

	if (fstat(fd, &status) < 0)
		return fail_errno(err, "cannot be examined");
	const struct subject subject = subject_of(&status, kind);
	AUTO_CLOSE int file = open_entry(&status);
	load_entry(file, &subject, &entry);
	if (entry.offset < subject.size && (uint64_t)status.st_blocks * DEV_BSIZE > budget_bytes)
		return 0;
	/* Not static, since a supervisor would keep those pages even while its sandbox sleeps. */
	AUTO_FREE uint8_t *buffer = malloc(READ_BYTES);
	for (uint64_t saved = entry.offset; entry.offset < subject.size;) {
		if (!buffer || read_more(fd, &entry, buffer) < 0)
			return fail_errno(err, "cannot be read");
		if (entry.offset - saved >= STRIDE_BYTES || entry.offset >= subject.size) {
			save_entry(file, &entry);
			saved = entry.offset;
		}
	}
	const struct subject now = fstat(fd, &status) == 0 ? subject_of(&status, kind) : subject;
	if (memcmp(&now, &subject, sizeof(now)) != 0)
		return fail(err, "has changed while it was read");
	if (kind == FINGERPRINT_DISK)
		add(&entry, &subject.size, sizeof(subject.size));
	crypto_hash_sha256_final(&entry.state, hash);
	seal_format_hex(hash, stpcpy(digest, kind == FINGERPRINT_DISK ? "blocks:" : "sha256:"));
	return 1;
}
