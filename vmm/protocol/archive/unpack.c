#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "new_file.h"
#include "parcel.h"
#include "tree.h"

#define SKIPPED (-1)	      /* as a parent: the entry is read, and nothing is made of it */
#define ZEROS_BYTES (4 * KIB) /* the unit in which a plain file's zeros become holes */

struct entry {
	int parent;
	unsigned depth;
	struct parcel_header header;
	char name[NAME_MAX + 1];
};

/* Reads until the buffer holds SIZE bytes. */
static int fill(struct parcel *parcel, size_t size, struct error *err)
{
	while (parcel->end - parcel->start < size) {
		memmove(parcel->buffer, parcel->buffer + parcel->start,
			parcel->end - parcel->start);
		parcel->end -= parcel->start;
		parcel->start = 0;
		ssize_t count = read(parcel->fd, parcel->buffer + parcel->end,
				     sizeof(parcel->buffer) - parcel->end);
		parcel->broken = count <= 0;
		if (parcel->broken)
			return fail(err, "the copy of %s was cut short", parcel->path);
		parcel->end += (size_t)count;
	}
	return 0;
}

static int get(struct parcel *parcel, void *data, size_t size, struct error *err)
{
	if (fill(parcel, size, err) < 0)
		return -1;
	memcpy(data, parcel->buffer + parcel->start, size);
	parcel->start += size;
	return 0;
}

static int malformed(struct parcel *parcel, const char *what, struct error *err)
{
	parcel->refused = true;
	return fail(err, "the copy was refused, with %s at %s", what, parcel->path);
}

static int get_string(struct parcel *parcel, char *text, size_t capacity, uint64_t size,
		      struct error *err)
{
	if (size >= capacity)
		return malformed(parcel, "a name that is too long", err);
	if (get(parcel, text, size, err) < 0)
		return -1;
	text[size] = '\0';
	return strlen(text) < size ? malformed(parcel, "a NUL in a name", err) : 0;
}

static int get_entry(struct parcel *parcel, struct entry *entry, struct error *err)
{
	const struct parcel_header *header = &entry->header;

	if (get(parcel, &entry->header, sizeof(*header), err) < 0)
		return -1;
	if (MAX(header->accessed_ns, header->modified_ns) >= NS_PER_S)
		return malformed(parcel, "an impossible time", err);
	return get_string(parcel, entry->name, sizeof(entry->name), header->name_size, err);
}

static int cannot_write(const struct parcel *parcel, struct error *err)
{
	return fail_errno(err, "cannot write the copy of %s", parcel->path);
}

static int check_room(struct parcel *parcel, uint64_t size, struct error *err)
{
	if (!parcel->parent || range_fits(parcel->spent_bytes, size, parcel->limit_bytes))
		return 0;
	parcel->is_too_large = true;
	return fail(err, "the copy passes its limit of %lu bytes at %s; see `--copy-limit`",
		    parcel->limit_bytes, parcel->path);
}

static int spend(struct parcel *parcel, uint64_t size, struct error *err)
{
	if (check_room(parcel, size, err) < 0)
		return -1;
	parcel->spent_bytes += size;
	return 0;
}

/* Counts work that delivers nothing, so that no parcel can go on for ever. */
static int skip(struct parcel *parcel, uint64_t size, struct error *err)
{
	parcel->skipped_bytes += size;
	if (!parcel->parent || parcel->skipped_bytes <= PARCEL_MAX_SKIPPED_BYTES)
		return 0;
	parcel->is_too_large = true;
	return fail(err, "the copy was given up at %s, after %lu GiB that it could not keep",
		    parcel->path, PARCEL_MAX_SKIPPED_BYTES / GIB);
}

/* Goes on without an entry, for the reason in ERR. */
static int pass_over(struct parcel *parcel, struct entry *entry, const struct error *err)
{
	if (!entry->depth)
		return -1;
	if (parcel->parent)
		parcel->parent->report_failure(err, parcel->is_too_large);
	else
		failures_add(&parcel->failures, err);
	parcel->is_too_large = false;
	entry->parent = SKIPPED;
	return 0;
}

static int pass_over_errno(struct parcel *parcel, struct entry *entry, struct error *err)
{
	cannot_write(parcel, err);
	return pass_over(parcel, entry, err);
}

static void get_times(const struct parcel_header *header, struct timespec times[2])
{
	times[0] = (struct timespec){ header->accessed_s, header->accessed_ns };
	times[1] = (struct timespec){ header->modified_s, header->modified_ns };
}

static int set_attributes(const struct parcel *parcel, int fd, const struct parcel_header *header)
{
	mode_t kept = parcel->parent ? ACCESSPERMS | S_ISVTX : ALLPERMS;
	struct timespec times[2];

	get_times(header, times);
	/* Some file systems, such as FAT, have no modes to set. */
	if (fchmod(fd, header->mode & kept & ~parcel->umask) < 0 && errno != EPERM)
		return -1;
	return futimens(fd, times);
}

/* A file that is being written. Its descriptor is -1 while its chunks are skipped. */
struct file {
	struct entry *entry;
	struct new_file draft;
	bool has_hole;
	uint64_t spent_before;
	uint64_t written, size; /* what lies between these is a hole */
};

/* A hostile parcel's files are made in a new directory that nobody sees, so they need no draft. */
static int open_file(struct parcel *parcel, struct file *file, struct error *err)
{
	const struct entry *entry = file->entry;

	if (entry->header.kind == PARCEL_SPARSE_FILE &&
	    check_room(parcel, entry->header.size, err) < 0)
		return -1;
	if (parcel->parent)
		file->draft.fd = openat(entry->parent, entry->name,
					O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	else
		new_file_open(&file->draft, entry->parent, S_IRUSR | S_IWUSR);
	return file->draft.fd < 0 ? cannot_write(parcel, err) : 0;
}

/* If a part of a file cannot be taken back, nothing of the copy may be used. */
static int discard_file(struct parcel *parcel, struct file *file, struct error *err)
{
	const char *path = parcel_inner_path(parcel);

	if (file->draft.fd < 0)
		return 0;
	fd_close(&file->draft.fd);
	parcel->skipped_bytes += parcel->spent_bytes - file->spent_before;
	parcel->spent_bytes = file->spent_before;
	new_file_discard(&file->draft);
	if (!parcel->parent || !file->entry->depth || (path && parcel->parent->remove(path) == 0))
		return 0;
	parcel->broken = parcel->is_too_large = false;
	return fail(err, "cannot remove the unfinished copy of %s", parcel->path);
}

static int give_up_file(struct parcel *parcel, struct file *file, struct error *err)
{
	return discard_file(parcel, file, err) < 0 ? -1 : pass_over(parcel, file->entry, err);
}

/* Writes at the end of the file, which is past a HOLE if that is not 0. */
static int write_at_end(const struct parcel *parcel, struct file *file, uint64_t hole,
			const void *data, size_t size)
{
	if (hole && !parcel->parent && lseek(file->draft.fd, (off_t)file->size, SEEK_SET) < 0)
		return -1;
	if (hole && parcel->parent && !file->has_hole) {
		const char *path = parcel_inner_path(parcel);

		errno = ENAMETOOLONG;
		if (!path || parcel->parent->select(path) < 0)
			return -1;
		file->has_hole = true;
	}
	return file->has_hole ? parcel->parent->write(file->size, data, size)
			      : fd_write_all(file->draft.fd, data, size);
}

/* Of the hole before these bytes, only the blocks that it wholly covers are free. */
static int append(struct parcel *parcel, struct file *file, const void *data, size_t size,
		  struct error *err)
{
	uint64_t hole = file->size - file->written;
	uint64_t block = hole && parcel->parent ? parcel->parent->hole_bytes() : 0;
	uint64_t first = block ? align_up(file->written, block) : 0;
	uint64_t last = block ? align_down(file->size, block) : 0;

	if (spend(parcel, hole - (last > first ? last - first : 0) + size, err) < 0)
		return -1;
	if (write_at_end(parcel, file, hole, data, size) < 0)
		return cannot_write(parcel, err);
	file->written = file->size += size;
	return 0;
}

static int add_hole(struct parcel *parcel, struct file *file, uint64_t size, struct error *err)
{
	if (!range_fits(file->size, size, INT64_MAX))
		return malformed(parcel, "an impossible size", err);
	file->size += size;
	return skip(parcel, sizeof(size) + sizeof(uint32_t), err);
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
static int take_chunk(struct parcel *parcel, struct file *file, size_t size, struct error *err)
{
	bool finds_holes = parcel->parent && file->entry->header.kind == PARCEL_FILE;

	for (size_t piece; size; size -= piece, parcel->start += piece) {
		if (fill(parcel, 1, err) < 0)
			return -1;
		const uint8_t *data = parcel->buffer + parcel->start;
		piece = MIN(size, parcel->end - parcel->start);
		size_t zeros = finds_holes ? measure_run(data, piece, file->size, true) : 0;

		if (finds_holes)
			piece = zeros ?: measure_run(data, piece, file->size, false);
		if (zeros || file->draft.fd < 0) {
			file->size += piece;
			if (skip(parcel, piece, err) < 0)
				return -1;
		} else if (append(parcel, file, data, piece, err) < 0 &&
			   give_up_file(parcel, file, err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int take_chunks(struct parcel *parcel, struct file *file, struct error *err)
{
	for (uint32_t size; get(parcel, &size, sizeof(size), err) == 0;) {
		uint64_t hole;

		if (!size)
			return 0;
		/* The sender names it. */
		if (size == PARCEL_UNREADABLE && !file->entry->depth)
			return malformed(parcel, "no contents", err);
		if (size == PARCEL_UNREADABLE) {
			file->entry->parent = SKIPPED;
			return discard_file(parcel, file, err);
		}
		if (size != PARCEL_HOLE ? take_chunk(parcel, file, size, err) < 0
					: get(parcel, &hole, sizeof(hole), err) < 0 ||
						  add_hole(parcel, file, hole, err) < 0)
			break;
	}
	return -1;
}

static int finish_file(struct parcel *parcel, struct file *file, struct error *err)
{
	/* The jail allows no truncation, so the last byte of a hole at the end is written. */
	if (file->size > file->written) {
		file->size--;
		if (append(parcel, file, "", 1, err) < 0)
			return -1;
	}
	if (set_attributes(parcel, file->draft.fd, &file->entry->header) < 0 ||
	    (!parcel->parent && new_file_commit(&file->draft, file->entry->name) < 0))
		return cannot_write(parcel, err);
	fd_close(&file->draft.fd);
	return 0;
}

static int unpack_file(struct parcel *parcel, struct entry *entry, struct error *err)
{
	struct file file = { entry, .draft.fd = -1, .spent_before = parcel->spent_bytes };

	if (entry->parent != SKIPPED && open_file(parcel, &file, err) < 0 &&
	    pass_over(parcel, entry, err) < 0)
		return -1;
	if (take_chunks(parcel, &file, err) < 0) {
		discard_file(parcel, &file, err);
		return -1;
	}
	if (file.draft.fd >= 0 && finish_file(parcel, &file, err) < 0)
		return give_up_file(parcel, &file, err);
	return 0;
}

static int make_symlink(const struct parcel *parcel, const struct entry *entry, const char *target)
{
	struct timespec times[2];

	if ((parcel->parent ? symlinkat : new_file_symlink)(target, entry->parent, entry->name) < 0)
		return -1;
	get_times(&entry->header, times);
	return utimensat(entry->parent, entry->name, times, AT_SYMLINK_NOFOLLOW);
}

static int make_hard_link(const struct parcel *parcel, const struct entry *entry,
			  const char *original)
{
	const char *path = parcel_inner_path(parcel);
	struct stat status;

	if (!path)
		return errno = ENAMETOOLONG, -1;
	if (parcel->parent)
		return parcel->parent->select(original) < 0 ? -1 : parcel->parent->link(path);
	if (fstatat(parcel->top, original + 1, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	/* If the original could not be written, an older file may be in its place. */
	if (parcel->failures.count && (status.st_mtim.tv_sec != entry->header.modified_s ||
				       status.st_mtim.tv_nsec != entry->header.modified_ns))
		return errno = ENOENT, -1;
	return new_file_link(parcel->top, original + 1, entry->parent, entry->name);
}

static int unpack_link(struct parcel *parcel, struct entry *entry, struct error *err)
{
	bool is_hard = entry->header.kind == PARCEL_HARD_LINK;
	char target[PATH_MAX];

	if (get_string(parcel, target, sizeof(target), entry->header.size, err) < 0)
		return -1;
	if (is_hard && (!entry->depth || target[0] != '/'))
		return malformed(parcel, "a hard link to nothing", err);
	if (entry->parent == SKIPPED ||
	    (is_hard ? make_hard_link : make_symlink)(parcel, entry, target) == 0)
		return 0;
	error_set(err, errno, "cannot make the %s link %s", is_hard ? "hard" : "symbolic",
		  parcel->path);
	return pass_over(parcel, entry, err);
}

static int unpack_entry(struct parcel *parcel, struct entry *entry, struct error *err);

bool parcel_is_component(const char *name)
{
	return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_children(struct parcel *parcel, int directory, unsigned depth, struct error *err)
{
	for (struct entry child = { .depth = depth }; get_entry(parcel, &child, err) == 0;) {
		if (child.header.kind == PARCEL_END)
			return 0;
		size_t mark = parcel_descend(parcel, child.name);
		if (!parcel_is_component(child.name))
			return malformed(parcel, "a name that is no file's", err);
		child.parent = parcel_is_excluded(parcel) ? SKIPPED : directory;
		if (unpack_entry(parcel, &child, err) < 0)
			return -1;
		parcel_ascend(parcel, mark);
	}
	return -1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_directory(struct parcel *parcel, struct entry *entry, struct error *err)
{
	AUTO_CLOSE int fd = SKIPPED;
	bool is_new = false;

	if (entry->depth == TREE_MAX_DEPTH)
		return malformed(parcel, "directories nested too deep", err);
	if (entry->parent != SKIPPED) {
		is_new = mkdirat(entry->parent, entry->name, S_IRWXU) == 0;
		/* One that was there already keeps its mode, and may be a link, as /bin often is.
		 */
		if (is_new || (errno == EEXIST && !parcel->parent))
			fd = openat(entry->parent, entry->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0 && pass_over_errno(parcel, entry, err) < 0)
			return -1;
	}
	if (!entry->depth)
		parcel->top = fd;
	int result = unpack_children(parcel, fd, entry->depth + 1, err);
	if (is_new && fd >= 0 && set_attributes(parcel, fd, &entry->header) < 0 && result == 0)
		return pass_over_errno(parcel, entry, err);
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_kind(struct parcel *parcel, struct entry *entry, struct error *err)
{
	enum parcel_kind kind = entry->header.kind;

	if (kind == PARCEL_DIRECTORY)
		return unpack_directory(parcel, entry, err);
	if (kind == PARCEL_FILE || kind == PARCEL_SPARSE_FILE)
		return unpack_file(parcel, entry, err);
	if (kind == PARCEL_LINK || kind == PARCEL_HARD_LINK)
		return unpack_link(parcel, entry, err);
	if (kind != PARCEL_OTHER || !entry->depth)
		return malformed(parcel, "an entry of no known kind", err);
	if (entry->parent != SKIPPED)
		parcel_leave_out(parcel);
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_entry(struct parcel *parcel, struct entry *entry, struct error *err)
{
	if (entry->parent != SKIPPED && entry->depth && spend(parcel, PARCEL_ENTRY_COST, err) < 0)
		pass_over(parcel, entry, err);
	if (unpack_kind(parcel, entry, err) < 0)
		return -1;
	return entry->parent == SKIPPED ? skip(parcel, PARCEL_ENTRY_COST, err) : 0;
}

int parcel_peek(struct parcel *parcel, struct error *err)
{
	uint16_t kind;

	if (fill(parcel, sizeof(kind), err) < 0)
		return -1;
	memcpy(&kind, parcel->buffer + parcel->start, sizeof(kind));
	return kind;
}

int parcel_read_link(struct parcel *parcel, char target[PATH_MAX], struct error *err)
{
	struct entry top;

	return get_entry(parcel, &top, err) < 0
		       ? -1
		       : get_string(parcel, target, PATH_MAX, top.header.size, err);
}

int parcel_unpack(struct parcel *parcel, int directory, const char *name, struct error *err)
{
	struct entry top = { .parent = directory };

	if (get_entry(parcel, &top, err) < 0)
		return -1;
	snprintf(top.name, sizeof(top.name), "%s", name);
	return unpack_entry(parcel, &top, err);
}
