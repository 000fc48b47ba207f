#include "prefetch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "fd.h"
#include "tree.h"

#define BATCH_FILES 128
#define FILE_BYTES (64 * KIB) /* how much of each file is fetched */
#define LOOK_INTERVAL 16      /* A file that is cached stands for this many entries. */

struct file {
	ino_t inode;
	char name[NAME_MAX + 1];
};

/* A read with RWF_NOWAIT would not do: it starts a request, which may be done before it returns. */
static bool is_uncached(int file)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
	unsigned char residence = 1;

	if (page == MAP_FAILED)
		return false;
	mincore(page, 1, &residence);
	munmap(page, 1);
	return !(residence & 1);
}

static int compare_inodes(const void *a, const void *b)
{
	ino_t first = ((const struct file *)a)->inode, second = ((const struct file *)b)->inode;

	return (first > second) - (first < second);
}

/* Lists the regular files after entry number POSITION, in their likely order on the disk. */
static size_t list_batch(struct prefetch *prefetch, size_t position, struct file *files)
{
	size_t count = 0;

	for (const char *name; count < BATCH_FILES && (name = tree_next(prefetch->ahead));) {
		if (prefetch->position++ <= position || !tree_is_file(name))
			continue;
		files[count].inode = tree_inode(name);
		snprintf(files[count++].name, sizeof(files->name), "%s", name);
	}
	qsort(files, count, sizeof(*files), compare_inodes);
	return count;
}

/*
 * The files are mapped side by side, and never touched. Within one madvise(), Linux merges the
 * reads of neighbouring blocks and notifies the device once, which posix_fadvise() on each file
 * would not let it do.
 */
static void fetch_batch(int directory, const struct file *files, size_t count)
{
	char *area = mmap(NULL, count * FILE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		return;
	for (size_t i = 0; i < count; i++) {
		/* The time of access has yet to be copied. */
		AUTO_CLOSE int fd = openat(directory, files[i].name,
					   O_RDONLY | O_NOATIME | O_NOFOLLOW | O_NONBLOCK |
						   O_NOCTTY | O_CLOEXEC);

		if (fd >= 0)
			(void)!mmap(area + i * FILE_BYTES, FILE_BYTES, PROT_NONE,
				    MAP_PRIVATE | MAP_FIXED, fd, 0);
	}
	madvise(area, count * FILE_BYTES, MADV_WILLNEED);
	munmap(area, count * FILE_BYTES);
}

void prefetch_from(struct prefetch *prefetch, int directory, size_t position, int file)
{
	if (position < prefetch->next_look)
		return;
	prefetch->next_look = position + LOOK_INTERVAL;
	if (!is_uncached(file) ||
	    (!prefetch->ahead && !(prefetch->ahead = tree_list(directory, "."))))
		return;
	AUTO_FREE struct file *files = malloc(BATCH_FILES * sizeof(*files));
	if (files)
		fetch_batch(directory, files, list_batch(prefetch, position, files));
	prefetch->next_look = prefetch->position;
}

void prefetch_end(struct prefetch *prefetch)
{
	if (prefetch->ahead)
		closedir(prefetch->ahead);
}
