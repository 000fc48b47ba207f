#include "make_volume.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "layer.h"
#include "program.h"
#include "text.h"
#include "vmm.h"
#include "volume.h"

#define LEAST_BYTES (16 * MIB) /* A smaller volume would have no journal. */
#define MOST_BYTES (8192 * GIB)
#define IMAGE_FD 3
#define IMAGE_PATH "/proc/self/fd/3"

static int run_mke2fs(int image, struct error *err)
{
	/* The file is all holes, so nothing needs zeroing. */
	const char *const words[] = {
		"mke2fs",   "-qF",
		"-text4",   "-b4096",
		"-m0",	    "-Enodiscard,lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0",
		IMAGE_PATH, NULL
	};
	AUTO_CLOSE int output = fd_holding("", 0);
	const struct program mke2fs = { words, .fds = { -1, -1, output, [IMAGE_FD] = image },
					IMAGE_FD + 1 };
	AUTO_FREE char *path = NULL;
	char said[512] = "";
	int status;

	if (output < 0 || asprintf(&path, "%s:/usr/sbin:/sbin", getenv("PATH") ?: "/usr/bin") < 0 ||
	    setenv("PATH", path, true) < 0 || (status = program_run(&mke2fs, 0)) < 0)
		return fail_errno(err, "cannot run mke2fs, which the package e2fsprogs has");
	if (status == 0)
		return 0;
	fd_read_at(output, said, sizeof(said) - 1, 0);
	for (char *blank = said; (blank = strpbrk(blank, "\n\t"));)
		*blank = ' ';
	return fail(err, "mke2fs could not make the volume in " HOME_IN_WORDS ": %s", said);
}

static int refuse_name(const char *name, struct error *err)
{
	return fail_as(err, VMM_ERROR_EXISTS, "the volume %s exists already", name);
}

static int make(int volumes, const char *draft, const char *name, uint64_t size_bytes,
		struct error *err)
{
	char file[NAME_MAX];

	snprintf(file, sizeof(file), "%s" VOLUME_SUFFIX, name);
	if (faccessat(volumes, file, F_OK, 0) == 0)
		return refuse_name(name, err);
	AUTO_CLOSE int image = openat(volumes, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (image >= 0 && ftruncate(image, (off_t)align_up(size_bytes, LAYER_BLOCK)) == 0) {
		if (run_mke2fs(image, err) < 0)
			return -1;
		if (fsync(image) == 0 && linkat(volumes, draft, volumes, file, 0) == 0 &&
		    fsync(volumes) == 0)
			return 0;
	}
	return errno == EEXIST
		       ? refuse_name(name, err)
		       : fail_errno(err, "cannot make the volume %s in " HOME_IN_WORDS, name);
}

int make_volume(const char *name, uint64_t size_bytes, struct error *err)
{
	char draft[1 + HOME_ID_LENGTH + 1] = ".";

	if (home_check_name("volume", name, err) < 0)
		return -1;
	if (size_bytes < LEAST_BYTES || size_bytes > MOST_BYTES)
		return fail_as(err, VMM_ERROR_INVALID,
			       "a volume needs a `--size` from %luM to %luG", LEAST_BYTES / MIB,
			       MOST_BYTES / GIB);
	AUTO_CLOSE int volumes = home_open(HOME_VOLUMES, err);
	AUTO_CLOSE int changing = volumes < 0 ? -1 : home_begin_change(volumes, err);
	if (changing < 0)
		return -1;
	home_new_id(draft + 1);
	int result = make(volumes, draft, name, size_bytes, err);
	unlinkat(volumes, draft, 0);
	return result;
}
