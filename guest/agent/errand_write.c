/* The bytes wait in a file with no name, so a writer that leaves early has changed nothing. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "errand_private.h"
#include "fd.h"
#include "tree.h"

static int take_pieces(int file)
{
	for (uint32_t size;;) {
		for (size_t have = 0; have < sizeof(size);) {
			ssize_t more =
				read(STDIN_FILENO, (char *)&size + have, sizeof(size) - have);

			if (more <= 0)
				return errno = ECANCELED, -1;
			have += (size_t)more;
		}
		if (!size)
			return 0;
		if (errand_pour(STDIN_FILENO, file, size) < 0)
			return -1;
	}
}

/* In the nearest directory above PATH that exists. */
static int open_stage(const char *path)
{
	char directory[PATH_MAX];
	int stage;

	snprintf(directory, sizeof(directory), "%s", path);
	do {
		*strrchr(directory, '/') = '\0';
		stage = open(directory[0] ? directory : "/", O_TMPFILE | O_RDWR, 0644);
	} while (stage < 0 && errno == ENOENT && directory[0]);
	return stage;
}

/* The file stays the same one, with its owner, its mode and its links. */
static int overwrite(int file, int stage)
{
	off_t size = lseek(stage, 0, SEEK_END);

	if (size && fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP)
		return -1;
	if (lseek(stage, 0, SEEK_SET) < 0 || errand_pour(stage, file, UINT64_MAX) < 0)
		return -1;
	return ftruncate(file, size);
}

static int name_stage(int stage, const char *path)
{
	char own[32];

	snprintf(own, sizeof(own), "/proc/self/fd/%d", stage);
	if (tree_make_parents(path, 0755) < 0)
		return -1;
	/* The size stays, but whoever watches the directory hears of a write. */
	if (linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
		return truncate(path, lseek(stage, 0, SEEK_END));
	/* Another writer has come first, or it is a link that leads nowhere yet. */
	AUTO_CLOSE int file = errno == EEXIST ? open(path, O_WRONLY | O_CREAT, 0644) : -1;
	return file < 0 ? -1 : overwrite(file, stage);
}

static int write_file(const char *path)
{
	AUTO_CLOSE int file = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY);
	struct stat status = { .st_mode = S_IFREG };

	if (file < 0 ? errno != ENOENT : fstat(file, &status) < 0)
		return -1;
	AUTO_CLOSE int stage = S_ISREG(status.st_mode) ? open_stage(path) : -1;
	if (stage >= 0 && take_pieces(stage) < 0)
		return -1;
	if (stage >= 0)
		return file < 0 ? name_stage(stage, path) : overwrite(file, stage);
	/* As under /proc, or in a directory that the user may not change. */
	if (file < 0 && errno != EOPNOTSUPP)
		return -1;
	fd_close(&file);
	if (tree_make_parents(path, 0755) == 0)
		file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0644);
	return file < 0 ? -1 : take_pieces(file);
}

int errand_write(const char *path, struct error *err)
{
	return write_file(path) < 0 ? fail_errno(err, "cannot write %s", path)
				    : errand_tell(path, ERRAND_UNCHANGED, err);
}
