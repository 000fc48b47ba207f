/* vmm-convert, whole: on any file, on an archive with sound framing, and on a damaged ext4. */
#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include "converter_protocol.h"
#include "digest.h"
#include "disks.h"
#include "fd.h"

enum source {
	ANY_FILE,
	ARCHIVE,
	ARCHIVE_IN_IMAGE,
	DISK,
	SOURCE_COUNT
};

__typeof__(digest_check) __wrap_digest_check;

/* No mutation of a manifest or a layer would otherwise get past its digest. */
int __wrap_digest_check(const char *expected, const char *found, struct error *err)
{
	(void)expected;
	(void)found;
	(void)err;
	return 0;
}

void fuzz_prepare(void)
{
	disks_load();
}

static void put(struct archive *archive, struct archive_entry *entry, struct iovec data)
{
	archive_entry_set_size(entry, (la_int64_t)data.iov_len);
	if (archive_write_header(archive, entry) >= ARCHIVE_WARN)
		archive_write_data(archive, data.iov_base, data.iov_len);
	archive_entry_free(entry);
}

static struct archive_entry *make_entry(const char *name, mode_t mode)
{
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, mode);
	return entry;
}

static void put_any(struct archive *archive, struct input *input)
{
	static const mode_t types[] = { AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFCHR, AE_IFIFO, 0 };
	mode_t type = types[take_below(input, ARRAY_LEN(types))];
	AUTO_FREE char *name = copy_as_text(take_piece(input));
	struct iovec data = take_piece(input);
	AUTO_FREE char *target = copy_as_text(data), *key = copy_as_text(take_piece(input));
	struct archive_entry *entry =
		make_entry(name, (type ?: AE_IFREG) | (take(input, 2) & 07777));

	archive_entry_set_uid(entry, (la_int64_t)(take_number(input) >> 1));
	archive_entry_set_mtime(entry, (int32_t)take_number(input) * 4L, 0);
	if (type == AE_IFLNK)
		archive_entry_set_symlink(entry, target);
	if (!type)
		archive_entry_set_hardlink(entry, target);
	if (type == AE_IFCHR)
		archive_entry_set_rdev(entry, take_number(input));
	if (key[0])
		archive_entry_xattr_add_entry(entry, key, data.iov_base, data.iov_len);
	put(archive, entry, data);
}

static struct archive *begin_archive(int file)
{
	struct archive *archive = archive_write_new();

	archive_write_set_format_pax_restricted(archive);
	HOLDS(archive_write_open_fd(archive, file) == ARCHIVE_OK);
	return archive;
}

/* An entry with a leading byte of 255 ends it. */
static int make_archive(struct input *input)
{
	int file = fd_holding("", 0);
	struct archive *archive = begin_archive(file);

	while (input->left && *input->next != UINT8_MAX)
		put_any(archive, input);
	take(input, 1);
	archive_write_free(archive);
	return file;
}

static struct iovec text_of(const char *text)
{
	return (struct iovec){ (void *)text, strlen(text) };
}

/* As `docker save` writes one, so that its two layers may have whiteouts. */
static int make_image(struct input *input)
{
#define DIGEST "\"sha256:0000000000000000000000000000000000000000000000000000000000000000\""
	int file = fd_holding("", 0);
	struct archive *archive = begin_archive(file);

	put(archive, make_entry("manifest.json", AE_IFREG),
	    text_of("[{\"Config\": \"config\", \"Layers\": [\"low\", \"high\"]}]"));
	put(archive, make_entry("config", AE_IFREG),
	    text_of("{\"os\": \"linux\", \"architecture\": \"amd64\","
		    " \"rootfs\": {\"diff_ids\": [" DIGEST ", " DIGEST "]}}"));
	for (int i = 0; i < 2; i++) {
		struct iovec layer;

		layer.iov_base = fd_read_all(make_archive(input), 64 * MIB, &layer.iov_len);
		put(archive, make_entry(i ? "high" : "low", AE_IFREG), layer);
	}
	archive_write_free(archive);
	return file;
}

void fuzz_one(struct input *input)
{
	enum source source = (enum source)take_below(input, SOURCE_COUNT);
	struct converter_params params = { .input = INPUT_FILE, .limit_bytes = 16 * MIB };
	struct disk_pair disks = { .layer = -1 };

	if (source == DISK)
		disks = disks_damage(input);
	else
		disks.base = source == ANY_FILE	 ? file_holding(take_rest(input))
			     : source == ARCHIVE ? make_archive(input)
						 : make_image(input);
	WORKS(lseek(disks.base, 0, SEEK_SET));
	const int fds[CONVERTER_FD_COUNT] = { fd_holding("", 0), fd_holding("", 0),
					      fd_holding("", 0), disks.base, disks.layer };

	program_order(&params, sizeof(params), fds, ARRAY_LEN(fds));
	program_deafen();
	program_main();
}
