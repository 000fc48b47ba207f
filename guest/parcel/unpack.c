#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "parcel.h"
#include "tree.h"

#define DRAFT ".vmm-cp-draft"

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

static int check_room(struct parcel *parcel, uint64_t size, struct error *err)
{
	if (!parcel->hostile || range_fits(parcel->spent_bytes, size, parcel->limit_bytes))
		return 0;
	parcel->refused = parcel->is_too_large = true;
	return fail(err, "the copy passes its limit of %lu bytes at %s; see --copy-limit",
		    parcel->limit_bytes, parcel->path);
}

static int spend(struct parcel *parcel, uint64_t size, struct error *err)
{
	if (check_room(parcel, size, err) < 0)
		return -1;
	parcel->spent_bytes += size;
	return 0;
}

static int cannot_write(const struct parcel *parcel, struct error *err)
{
	return fail_errno(err, "cannot write the copy of %s", parcel->path);
}

static void get_times(const struct parcel_header *header, struct timespec times[2])
{
	times[0] = (struct timespec){ header->accessed_s, header->accessed_ns };
	times[1] = (struct timespec){ header->modified_s, header->modified_ns };
}

static int set_attributes(const struct parcel *parcel, int fd, const struct parcel_header *header,
			  struct error *err)
{
	mode_t kept = parcel->hostile ? ACCESSPERMS | S_ISVTX : ALLPERMS;
	struct timespec times[2];

	get_times(header, times);
	/* Some file systems, such as FAT, have no modes to set. */
	if ((fchmod(fd, header->mode & kept) < 0 && errno != EPERM) || futimens(fd, times) < 0)
		return cannot_write(parcel, err);
	return 0;
}

static int write_chunk(struct parcel *parcel, int fd, size_t size, struct error *err)
{
	for (size_t piece; size; size -= piece, parcel->start += piece) {
		if (fill(parcel, 1, err) < 0)
			return -1;
		piece = MIN(size, parcel->end - parcel->start);
		if (fd_write_all(fd, parcel->buffer + parcel->start, piece) < 0)
			return cannot_write(parcel, err);
	}
	return 0;
}

enum making {
	MADE,
	NAME_TAKEN, /* and nothing has been read */
	NOT_MADE,
	HALF_MADE,
};

static enum making refuse_name(const struct parcel *parcel, struct error *err)
{
	cannot_write(parcel, err);
	return errno == EEXIST ? NAME_TAKEN : NOT_MADE;
}

static enum making make_file(struct parcel *parcel, const struct entry *entry, const char *name,
			     struct error *err)
{
	AUTO_CLOSE int fd = openat(entry->parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   S_IRUSR | S_IWUSR);
	uint32_t size;

	if (fd < 0)
		return refuse_name(parcel, err);
	do
		if (get(parcel, &size, sizeof(size), err) < 0 || spend(parcel, size, err) < 0 ||
		    write_chunk(parcel, fd, size, err) < 0)
			return HALF_MADE;
	while (size);
	return set_attributes(parcel, fd, &entry->header, err) < 0 ? HALF_MADE : MADE;
}

static enum making make_link(struct parcel *parcel, const struct entry *entry, const char *name,
			     struct error *err)
{
	size_t size = entry->header.size;
	struct timespec times[2];
	char target[PATH_MAX];

	if (get_string(parcel, target, sizeof(target), size, err) < 0)
		return NOT_MADE;
	if (symlinkat(target, entry->parent, name) < 0) {
		parcel->start -= size;
		return refuse_name(parcel, err);
	}
	get_times(&entry->header, times);
	if (utimensat(entry->parent, name, times, AT_SYMLINK_NOFOLLOW) == 0)
		return MADE;
	cannot_write(parcel, err);
	return HALF_MADE;
}

/* What is there already stays until its replacement is whole. */
static int unpack_leaf(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	__auto_type make = entry->header.kind == PARCEL_FILE ? make_file : make_link;
	enum making result = make(parcel, entry, entry->name, err);
	char draft[sizeof(DRAFT) + sizeof("-4294967295")];

	if (result == HALF_MADE && !parcel->hostile)
		unlinkat(entry->parent, entry->name, 0);
	if (result != NAME_TAKEN || parcel->hostile)
		return result == MADE ? 0 : -1;
	snprintf(draft, sizeof(draft), DRAFT "-%d", getpid());
	unlinkat(entry->parent, draft, 0);
	if (make(parcel, entry, draft, err) == MADE) {
		if (renameat(entry->parent, draft, entry->parent, entry->name) == 0)
			return 0;
		cannot_write(parcel, err);
	}
	unlinkat(entry->parent, draft, 0);
	return -1;
}

static int unpack_entry(struct parcel *parcel, const struct entry *entry, struct error *err);

static bool is_component(const char *name)
{
	return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_directory(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	if (entry->depth == TREE_MAX_DEPTH)
		return malformed(parcel, "directories nested too deep", err);
	bool is_new = mkdirat(entry->parent, entry->name, S_IRWXU) == 0;
	if (!is_new && (errno != EEXIST || parcel->hostile))
		return cannot_write(parcel, err);
	/* One that was there already keeps its mode, and may be a link, as /bin often is. */
	AUTO_CLOSE int fd = openat(entry->parent, entry->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return cannot_write(parcel, err);

	struct entry child = { .parent = fd, .depth = entry->depth + 1 };
	while (get_entry(parcel, &child, err) == 0) {
		if (child.header.kind == PARCEL_END)
			return is_new ? set_attributes(parcel, fd, &entry->header, err) : 0;
		size_t mark = parcel_descend(parcel, child.name);
		if (!is_component(child.name))
			return malformed(parcel, "a name that is no file's", err);
		if (unpack_entry(parcel, &child, err) < 0)
			return -1;
		parcel_ascend(parcel, mark);
	}
	return -1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int unpack_entry(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	const struct parcel_header *header = &entry->header;

	if (entry->depth && spend(parcel, PARCEL_ENTRY_COST, err) < 0)
		return -1;
	if (header->kind == PARCEL_DIRECTORY)
		return unpack_directory(parcel, entry, err);
	if (header->kind == PARCEL_FILE && check_room(parcel, header->size, err) < 0)
		return -1;
	if (header->kind == PARCEL_FILE || header->kind == PARCEL_LINK)
		return unpack_leaf(parcel, entry, err);
	if (header->kind != PARCEL_OTHER || !entry->depth)
		return malformed(parcel, "an entry of no known kind", err);
	parcel_leave_out(parcel);
	return 0;
}

int parcel_peek(struct parcel *parcel, struct error *err)
{
	uint16_t kind;

	if (fill(parcel, sizeof(kind), err) < 0)
		return -1;
	memcpy(&kind, parcel->buffer + parcel->start, sizeof(kind));
	return kind;
}

int parcel_unpack(struct parcel *parcel, int directory, const char *name, struct error *err)
{
	struct entry top = { .parent = directory };

	if (get_entry(parcel, &top, err) < 0)
		return -1;
	snprintf(top.name, sizeof(top.name), "%s", name);
	return unpack_entry(parcel, &top, err);
}
