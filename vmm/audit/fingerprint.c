#include "fingerprint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "home.h"
#include "kernel_digests.h"
#include "pages.h"

#define FORMAT (2 << 8 | SHA256_LIBRARY)
#define READ_BYTES (256 * KIB)
#define STRIDE_BYTES (8 * MIB) /* progress is saved to the cache after this much */

/* An entry of the cache. It is written in place, and one that is torn is ignored. */
struct cache_entry {
	struct subject {
		uint64_t format, is_disk, size;
		struct timespec modified, changed;
	} subject;
	uint64_t offset;
	struct sha256 state;
	uint64_t has_hash;
	uint8_t hash[SHA256_BYTES], checksum[SHA256_BYTES];
};

static struct subject subject_of(const struct stat *status, enum fingerprint_kind kind)
{
	return (struct subject){ FORMAT, kind == FINGERPRINT_DISK, (uint64_t)status->st_size,
				 status->st_mtim, status->st_ctim };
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
	sha256_of(entry, offsetof(struct cache_entry, checksum), entry->checksum);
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
	*entry = (struct cache_entry){ .subject = *subject };
	sha256_begin(&entry->state);
}

static void save_entry(int file, struct cache_entry *entry)
{
	sum_up(entry);
	(void)!pwrite(file, entry, sizeof(*entry), 0);
}

static int read_more(int fd, struct cache_entry *entry, uint8_t buffer[READ_BYTES])
{
	bool is_disk = entry->subject.is_disk;

	if (is_disk) {
		off_t data = lseek(fd, (off_t)entry->offset, SEEK_DATA);

		if (data >= 0)
			entry->offset = align_down((uint64_t)data, PAGE_BYTES);
		else if (errno == ENXIO)
			entry->offset = entry->subject.size;
	}
	size_t size =
		MIN(READ_BYTES, entry->subject.size - MIN(entry->offset, entry->subject.size));
	ssize_t count = fd_read_at(fd, buffer, size, entry->offset);
	if (count < 0)
		return -1;
	memset(buffer + count, 0, align_up(size, PAGE_BYTES) - (size_t)count);
	if (!is_disk)
		sha256_add(&entry->state, buffer, size);
	for (size_t at = 0; is_disk && at < size; at += PAGE_BYTES) {
		const uint8_t *block = buffer + at;

		if (page_is_zero(block))
			continue;
		sha256_add(&entry->state, &(uint64_t){ entry->offset + at }, sizeof(uint64_t));
		sha256_add(&entry->state, block, PAGE_BYTES);
	}
	entry->offset += size;
	return 0;
}

/* Goes on from where ENTRY has stopped, and saves its progress in FILE. */
static int compute(int fd, int file, struct cache_entry *entry)
{
	/* Not static, since a supervisor would keep those pages even while its sandbox sleeps. */
	AUTO_FREE uint8_t *buffer = malloc(READ_BYTES);

	for (uint64_t saved = entry->offset; entry->offset < entry->subject.size;) {
		if (entry->offset - saved >= STRIDE_BYTES) {
			save_entry(file, entry);
			saved = entry->offset;
		}
		if (!buffer || read_more(fd, entry, buffer) < 0)
			return -1;
	}
	if (entry->subject.is_disk)
		sha256_add(&entry->state, &entry->subject.size, sizeof(entry->subject.size));
	sha256_end(&entry->state, entry->hash);
	return 0;
}

static bool has_changed(int fd, enum fingerprint_kind kind, const struct subject *before)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	const struct subject now = subject_of(&status, kind);
	return memcmp(&now, before, sizeof(now)) != 0;
}

int fingerprint_take(int fd, enum fingerprint_kind kind, uint64_t budget_bytes,
		     char digest[FINGERPRINT_BYTES], struct error *err)
{
	struct stat status;
	struct cache_entry entry;

	if (fstat(fd, &status) < 0)
		return fail_errno(err, "cannot be examined");
	const struct subject subject = subject_of(&status, kind);
	AUTO_CLOSE int file = open_entry(&status);
	load_entry(file, &subject, &entry);
	if (!entry.has_hash) {
		if ((uint64_t)status.st_blocks * DEV_BSIZE > budget_bytes)
			return 0;
		bool is_listed =
			kind == FINGERPRINT_OUR_KERNEL && kernel_digests_find(fd, entry.hash);
		if (!is_listed && compute(fd, file, &entry) < 0)
			return fail_errno(err, "cannot be read");
		if (has_changed(fd, kind, &subject))
			return fail(err, "has changed while it was read");
		entry.has_hash = true;
		save_entry(file, &entry);
	}
	seal_format_hex(entry.hash, stpcpy(digest, subject.is_disk ? "blocks:" : "sha256:"));
	return 1;
}
