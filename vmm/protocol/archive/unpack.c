/* Creates the entries of an archive. The agent and the jailed unpacker both use this. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive_stream.h"
#include "clock.h"
#include "fd.h"
#include "new_file.h"
#include "tree.h"

#define SKIPPED (-1)	      /* With this as its parent, an entry is read but not created. */
#define ZEROS_BYTES (4 * KIB) /* A plain file's zeros become holes in this unit. */

struct entry {
	int parent;
	unsigned depth;
	struct archive_header header;
	char name[NAME_MAX + 1];
};

/* Reads until the buffer holds SIZE bytes. */
static int fill(struct archive_stream *archive, size_t size, struct error *err)
{
	while (archive->end - archive->start < size) {
		memmove(archive->buffer, archive->buffer + archive->start,
			archive->end - archive->start);
		archive->end -= archive->start;
		archive->start = 0;
		ssize_t count = read(archive->fd, archive->buffer + archive->end,
				     sizeof(archive->buffer) - archive->end);
		archive->broken = count <= 0;
		if (archive->broken)
			return fail(err, "the copy of %s was cut short", archive->path);
		archive->end += (size_t)count;
	}
	return 0;
}

static int get(struct archive_stream *archive, void *data, size_t size, struct error *err)
{
	if (fill(archive, size, err) < 0)
		return -1;
	memcpy(data, archive->buffer + archive->start, size);
	archive->start += size;
	return 0;
}

static int malformed(struct archive_stream *archive, const char *what, struct error *err)
{
	archive->refused = true;
	return fail(err, "the copy was refused, with %s at %s", what, archive->path);
}

static int get_string(struct archive_stream *archive, char *text, size_t capacity, uint64_t size,
		      struct error *err)
{
	if (size >= capacity)
		return malformed(archive, "a name that is too long", err);
	if (get(archive, text, size, err) < 0)
		return -1;
	text[size] = '\0';
	return strlen(text) < size ? malformed(archive, "a NUL in a name", err) : 0;
}

static int get_entry(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	const struct archive_header *header = &entry->header;

	if (get(archive, &entry->header, sizeof(*header), err) < 0)
		return -1;
	if (MAX(header->accessed_ns, header->modified_ns) >= NS_PER_S)
		return malformed(archive, "an impossible time", err);
	return get_string(archive, entry->name, sizeof(entry->name), header->name_size, err);
}

static int cannot_write(const struct archive_stream *archive, struct error *err)
{
	return fail_errno(err, "cannot write the copy of %s", archive->path);
}

static int check_limit(struct archive_stream *archive, uint64_t size, struct error *err)
{
	if (!archive->parent || range_fits(archive->spent_bytes, size, archive->limit_bytes))
		return 0;
	archive->is_too_large = true;
	return fail(err, "the copy passes its limit of %lu bytes at %s; see `--copy-limit`",
		    archive->limit_bytes, archive->path);
}

static int spend(struct archive_stream *archive, uint64_t size, struct error *err)
{
	if (check_limit(archive, size, err) < 0)
		return -1;
	archive->spent_bytes += size;
	return 0;
}

/* Counts work that delivers nothing, so that no archive can go on for ever. */
static int skip(struct archive_stream *archive, uint64_t size, struct error *err)
{
	archive->skipped_bytes += size;
	if (!archive->parent || archive->skipped_bytes <= ARCHIVE_MAX_SKIPPED_BYTES)
		return 0;
	archive->is_too_large = true;
	return fail(err, "the copy was given up at %s, after %lu GiB that it could not keep",
		    archive->path, ARCHIVE_MAX_SKIPPED_BYTES / GIB);
}

/* Goes on without an entry, for the reason in ERR. */
static int skip_entry(struct archive_stream *archive, struct entry *entry, const struct error *err)
{
	if (!entry->depth)
		return -1;
	if (archive->parent)
		archive->parent->report_failure(err, archive->is_too_large);
	else
		failures_add(&archive->failures, err);
	archive->is_too_large = false;
	entry->parent = SKIPPED;
	return 0;
}

static int skip_entry_errno(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	cannot_write(archive, err);
	return skip_entry(archive, entry, err);
}

static void get_times(const struct archive_header *header, struct timespec times[2])
{
	times[0] = (struct timespec){ header->accessed_s, header->accessed_ns };
	times[1] = (struct timespec){ header->modified_s, header->modified_ns };
}

static int set_attributes(const struct archive_stream *archive, int fd,
			  const struct archive_header *header)
{
	mode_t kept = archive->parent ? ACCESSPERMS | S_ISVTX : ALLPERMS;
	struct timespec times[2];

	get_times(header, times);
	/* Some file systems, such as FAT, have no modes to set. */
	if (fchmod(fd, header->mode & kept & ~archive->umask) < 0 && errno != EPERM)
		return -1;
	return futimens(fd, times);
}

/* A file that is being written. Its descriptor is -1 while its chunks are skipped. */
struct file {
	struct entry *entry;
	struct new_file draft;
	bool has_hole;
	uint64_t spent_before;
	uint64_t written, size; /* What lies between these two is a hole. */
};

/* A hostile archive's files are made in a new directory that nobody sees, so they need no draft. */
static int open_file(struct archive_stream *archive, struct file *file, struct error *err)
{
	const struct entry *entry = file->entry;

	if (entry->header.kind == ARCHIVE_SPARSE_FILE &&
	    check_limit(archive, entry->header.size, err) < 0)
		return -1;
	if (archive->parent)
		file->draft.fd = openat(entry->parent, entry->name,
					O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	else
		new_file_open(&file->draft, entry->parent, S_IRUSR | S_IWUSR);
	return file->draft.fd < 0 ? cannot_write(archive, err) : 0;
}

/* If a part of a file cannot be taken back, nothing of the copy may be used. */
static int discard_file(struct archive_stream *archive, struct file *file, struct error *err)
{
	const char *path = archive_inner_path(archive);

	if (file->draft.fd < 0)
		return 0;
	fd_close(&file->draft.fd);
	archive->skipped_bytes += archive->spent_bytes - file->spent_before;
	archive->spent_bytes = file->spent_before;
	new_file_discard(&file->draft);
	if (!archive->parent || !file->entry->depth || (path && archive->parent->remove(path) == 0))
		return 0;
	archive->broken = archive->is_too_large = false;
	return fail(err, "cannot remove the unfinished copy of %s", archive->path);
}

static int give_up_file(struct archive_stream *archive, struct file *file, struct error *err)
{
	return discard_file(archive, file, err) < 0 ? -1 : skip_entry(archive, file->entry, err);
}

/* Writes at the end of the file, which is past a HOLE if that is not 0. */
static int write_at_end(const struct archive_stream *archive, struct file *file, uint64_t hole,
			const void *data, size_t size)
{
	const struct archive_parent *parent = archive->parent;

	if (hole && !parent && lseek(file->draft.fd, (off_t)file->size, SEEK_SET) < 0)
		return -1;
	if (!parent || (!hole && !file->has_hole))
		return fd_write_all(file->draft.fd, data, size);
	if (!file->has_hole) {
		const char *path = archive_inner_path(archive);

		errno = ENAMETOOLONG;
		if (!path || parent->select(path) < 0)
			return -1;
		file->has_hole = true;
	}
	return parent->write(file->size, data, size);
}

/* Of the hole before these bytes, only the blocks that it wholly covers are free. */
static int append(struct archive_stream *archive, struct file *file, const void *data, size_t size,
		  struct error *err)
{
	uint64_t hole = file->size - file->written;
	uint64_t block = hole && archive->parent ? archive->parent->hole_bytes() : 0;
	uint64_t first = block ? align_up(file->written, block) : 0;
	uint64_t last = block ? align_down(file->size, block) : 0;

	if (spend(archive, hole - (last > first ? last - first : 0) + size, err) < 0)
		return -1;
	if (write_at_end(archive, file, hole, data, size) < 0)
		return cannot_write(archive, err);
	file->written = file->size += size;
	return 0;
}

static int add_hole(struct archive_stream *archive, struct file *file, uint64_t size,
		    struct error *err)
{
	if (!range_fits(file->size, size, INT64_MAX))
		return malformed(archive, "an impossible size", err);
	file->size += size;
	return skip(archive, sizeof(size) + sizeof(uint32_t), err);
}

/* How many of these bytes, which are for OFFSET, are in blocks that are all zeros, or are not. */
static size_t measure_run(const uint8_t *data, size_t size, uint64_t offset, bool of_zeros)
{
	size_t run = 0;

	for (size_t step; run < size; run += step) {
		step = MIN(size - run, ZEROS_BYTES - (offset + run) % ZEROS_BYTES);
		if ((!data[run] && !memcmp(data + run, data + run + 1, step - 1)) != of_zeros)
			break;
	}
	return run;
}

/* A plain file has zeros in place of its holes. On the host, they become holes again. */
static int take_chunk(struct archive_stream *archive, struct file *file, size_t size,
		      struct error *err)
{
	bool finds_holes = archive->parent && file->entry->header.kind == ARCHIVE_FILE;

	for (size_t piece; size; size -= piece, archive->start += piece) {
		if (fill(archive, 1, err) < 0)
			return -1;
		const uint8_t *data = archive->buffer + archive->start;
		piece = MIN(size, archive->end - archive->start);
		size_t zeros = finds_holes ? measure_run(data, piece, file->size, true) : 0;

		if (finds_holes)
			piece = zeros ?: measure_run(data, piece, file->size, false);
		if (zeros || file->draft.fd < 0) {
			file->size += piece;
			if (skip(archive, piece, err) < 0)
				return -1;
		} else if (append(archive, file, data, piece, err) < 0 &&
			   give_up_file(archive, file, err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int take_chunks(struct archive_stream *archive, struct file *file, struct error *err)
{
	for (uint32_t size; get(archive, &size, sizeof(size), err) == 0;) {
		uint64_t hole;

		if (!size)
			return 0;
		/* The sender reports the file that it could not read. */
		if (size == ARCHIVE_UNREADABLE && !file->entry->depth)
			return malformed(archive, "no contents", err);
		if (size == ARCHIVE_UNREADABLE) {
			file->entry->parent = SKIPPED;
			return discard_file(archive, file, err);
		}
		if (size != ARCHIVE_HOLE ? take_chunk(archive, file, size, err) < 0
					 : get(archive, &hole, sizeof(hole), err) < 0 ||
						   add_hole(archive, file, hole, err) < 0)
			break;
	}
	return -1;
}

static int finish_file(struct archive_stream *archive, struct file *file, struct error *err)
{
	/* The jail allows no truncation, so the last byte of a hole at the end is written. */
	if (file->size > file->written) {
		file->size--;
		if (append(archive, file, "", 1, err) < 0)
			return -1;
	}
	if (set_attributes(archive, file->draft.fd, &file->entry->header) < 0 ||
	    (!archive->parent && new_file_commit(&file->draft, file->entry->name) < 0))
		return cannot_write(archive, err);
	fd_close(&file->draft.fd);
	return 0;
}

static int unpack_file(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	struct file file = { entry, .draft.fd = -1, .spent_before = archive->spent_bytes };

	if (entry->parent != SKIPPED && open_file(archive, &file, err) < 0 &&
	    skip_entry(archive, entry, err) < 0)
		return -1;
	if (take_chunks(archive, &file, err) < 0) {
		discard_file(archive, &file, err);
		return -1;
	}
	if (file.draft.fd >= 0 && finish_file(archive, &file, err) < 0)
		return give_up_file(archive, &file, err);
	return 0;
}

static int make_symlink(const struct archive_stream *archive, const struct entry *entry,
			const char *target)
{
	struct timespec times[2];

	if ((archive->parent ? symlinkat : new_file_symlink)(target, entry->parent, entry->name) <
	    0)
		return -1;
	get_times(&entry->header, times);
	return utimensat(entry->parent, entry->name, times, AT_SYMLINK_NOFOLLOW);
}

static int make_hard_link(const struct archive_stream *archive, const struct entry *entry,
			  const char *original)
{
	const char *path = archive_inner_path(archive);
	struct stat status;

	if (!path)
		return errno = ENAMETOOLONG, -1;
	if (archive->parent)
		return archive->parent->select(original) < 0 ? -1 : archive->parent->link(path);
	if (fstatat(archive->top, original + 1, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	/* If the original could not be written, an older file may be in its place. */
	if (archive->failures.count && (status.st_mtim.tv_sec != entry->header.modified_s ||
					status.st_mtim.tv_nsec != entry->header.modified_ns))
		return errno = ENOENT, -1;
	return new_file_link(archive->top, original + 1, entry->parent, entry->name);
}

static int unpack_link(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	bool is_hard = entry->header.kind == ARCHIVE_HARD_LINK;
	char target[PATH_MAX];

	if (get_string(archive, target, sizeof(target), entry->header.size, err) < 0)
		return -1;
	if (is_hard && (!entry->depth || target[0] != '/'))
		return malformed(archive, "a hard link to nothing", err);
	if (entry->parent == SKIPPED ||
	    (is_hard ? make_hard_link : make_symlink)(archive, entry, target) == 0)
		return 0;
	error_set(err, errno, "cannot make the %s link %s", is_hard ? "hard" : "symbolic",
		  archive->path);
	return skip_entry(archive, entry, err);
}

static int unpack_entry(struct archive_stream *archive, struct entry *entry, struct error *err);

bool archive_is_component(const char *name)
{
	return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_children(struct archive_stream *archive, int directory, unsigned depth,
			   struct error *err)
{
	for (struct entry child = { .depth = depth }; get_entry(archive, &child, err) == 0;) {
		if (child.header.kind == ARCHIVE_END)
			return 0;
		size_t mark = archive_descend(archive, child.name);
		if (!archive_is_component(child.name))
			return malformed(archive, "a name that is no file's", err);
		child.parent = archive_is_excluded(archive) ? SKIPPED : directory;
		if (unpack_entry(archive, &child, err) < 0)
			return -1;
		archive_ascend(archive, mark);
	}
	return -1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_directory(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	AUTO_CLOSE int fd = SKIPPED;
	bool is_new = false;

	if (entry->depth == TREE_MAX_DEPTH)
		return malformed(archive, "directories nested too deep", err);
	if (entry->parent != SKIPPED) {
		is_new = mkdirat(entry->parent, entry->name, S_IRWXU) == 0;
		/* An existing directory keeps its mode, and may be a link, as /bin often is. */
		if (is_new || (errno == EEXIST && !archive->parent))
			fd = openat(entry->parent, entry->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0 && skip_entry_errno(archive, entry, err) < 0)
			return -1;
	}
	if (!entry->depth)
		archive->top = fd;
	int result = unpack_children(archive, fd, entry->depth + 1, err);
	if (is_new && fd >= 0 && set_attributes(archive, fd, &entry->header) < 0 && result == 0)
		return skip_entry_errno(archive, entry, err);
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_kind(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	enum archive_kind kind = entry->header.kind;

	if (kind == ARCHIVE_DIRECTORY)
		return unpack_directory(archive, entry, err);
	if (kind == ARCHIVE_FILE || kind == ARCHIVE_SPARSE_FILE)
		return unpack_file(archive, entry, err);
	if (kind == ARCHIVE_LINK || kind == ARCHIVE_HARD_LINK)
		return unpack_link(archive, entry, err);
	if (kind != ARCHIVE_OTHER || !entry->depth)
		return malformed(archive, "an entry of no known kind", err);
	if (entry->parent != SKIPPED)
		archive_leave_out(archive);
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_entry(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	if (entry->parent != SKIPPED && entry->depth &&
	    spend(archive, ARCHIVE_COST_PER_ENTRY, err) < 0)
		skip_entry(archive, entry, err);
	if (unpack_kind(archive, entry, err) < 0)
		return -1;
	return entry->parent == SKIPPED ? skip(archive, ARCHIVE_COST_PER_ENTRY, err) : 0;
}

int archive_peek(struct archive_stream *archive, struct error *err)
{
	uint16_t kind;

	if (fill(archive, sizeof(kind), err) < 0)
		return -1;
	memcpy(&kind, archive->buffer + archive->start, sizeof(kind));
	return kind;
}

int archive_take_link(struct archive_stream *archive, char target[PATH_MAX], struct error *err)
{
	struct entry top;

	return get_entry(archive, &top, err) < 0
		       ? -1
		       : get_string(archive, target, PATH_MAX, top.header.size, err);
}

int archive_unpack(struct archive_stream *archive, int directory, const char *name,
		   struct error *err)
{
	struct entry top = { .parent = directory };

	if (get_entry(archive, &top, err) < 0)
		return -1;
	snprintf(top.name, sizeof(top.name), "%s", name);
	return unpack_entry(archive, &top, err);
}
