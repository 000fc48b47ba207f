#include "import.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conversion.h"
#include "fd.h"
#include "image_store.h"
#include "tree.h"

#define PIPE_BYTES MIB

struct directory {
	int fd;
	bool is_root; /* it is a root, so none of its files is a manifest */
	pid_t packer;
	int error_fd; /* a memfd for the packer's error */
};

/* libarchive's writer must be given the holes too, although it leaves them out. */
static int pack_data(struct archive *disk, struct archive *tar)
{
	static char data[256 * KIB];
	la_ssize_t size;

	while ((size = archive_read_data(disk, data, sizeof(data))) > 0)
		if (archive_write_data(tar, data, (size_t)size) < 0)
			return 0;
	return (int)size;
}

/* Where there is no entry, libarchive names the directory that it could not enter, but not why. */
static int explain(struct archive *disk, struct archive_entry *entry, struct error *err)
{
	const char *path = entry ? archive_entry_pathname(entry) : NULL;
	const char *words = archive_error_string(disk) ?: "";

	if (path && archive_errno(disk) > 0)
		return fail(err, "cannot read %s: %s", path, strerrordesc_np(archive_errno(disk)));
	return fail(err, "%s%s%s", path ?: "", path ? ": " : "", words);
}

/* A failed write is no error here: the converter has stopped reading, and will say why. */
static int pack(int directory, int out, struct error *err)
{
	struct archive *disk = archive_read_disk_new(), *tar = archive_write_new();
	struct archive_entry_linkresolver *links = archive_entry_linkresolver_new();
	struct archive_entry *entry = NULL, *spare;
	int result;

	if (!disk || !tar || !links || fchdir(directory) < 0)
		return fail_errno(err, "cannot read it");
	archive_write_set_format_pax(tar);
	archive_write_set_options(tar, "hdrcharset=BINARY,xattrheader=LIBARCHIVE");
	archive_write_set_bytes_per_block(tar, 64 * KIB);
	archive_entry_linkresolver_set_strategy(links, archive_format(tar));
	archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_TRAVERSE_MOUNTS |
						     ARCHIVE_READDISK_NO_FFLAGS);
	archive_write_open_fd(tar, out);
	archive_read_disk_open(disk, ".");
	while ((result = archive_read_next_header(disk, &entry)) == ARCHIVE_OK) {
		archive_read_disk_descend(disk);
		if (archive_entry_filetype(entry) == AE_IFSOCK)
			continue;
		archive_entry_linkify(links, &entry, &spare);
		if (archive_write_header(tar, entry) < ARCHIVE_WARN)
			return 0;
		if (!archive_entry_hardlink(entry) && archive_entry_size(entry) &&
		    (result = pack_data(disk, tar)) < 0)
			break;
	}
	if (result != ARCHIVE_EOF)
		return explain(disk, entry, err);
	archive_write_close(tar);
	return 0;
}

/*
 * A child packs the user's own tree as a tar archive, with the user's rights. Only the jailed
 * converter interprets it.
 */
static int start_packer(struct directory *directory, int *fd, struct error *err)
{
	int ends[2];

	directory->error_fd = fd_holding("", 0);
	if (directory->error_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot make a pipe");
	AUTO_CLOSE int out = ends[1];
	*fd = ends[0];
	fcntl(out, F_SETPIPE_SZ, PIPE_BYTES);
	directory->packer = fork();
	if (directory->packer)
		return directory->packer < 0 ? fail_errno(err, "cannot start a process") : 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	fd_close(fd);
	if (pack(directory->fd, out, err) < 0)
		fd_write_all(directory->error_fd, err->text, strlen(err->text));
	_exit(EXIT_SUCCESS);
}

static int open_within(int directory, const char *path, int *fd, struct error *err)
{
	const struct open_how how = { .flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
				      .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS };
	struct stat status;

	*fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
	if (*fd >= 0 && (fstat(*fd, &status) < 0 || !S_ISREG(status.st_mode)))
		fd_close(fd);
	/*
	 * A link that leads out is an error only below the top. Names at the top are only probed
	 * for, and a root may have any link there.
	 */
	else if (*fd < 0 && errno == EXDEV && strchr(path, '/'))
		return fail_as(err, VMM_ERROR_INVALID, "%s leads out of it", path);
	else if (*fd < 0 && errno != ENOENT && errno != EXDEV && errno != ELOOP)
		return fail_errno(err, "cannot read its %s", path);
	return 0;
}

static int open_blob(void *context, const struct converter_message *request, int *fd,
		     struct error *err)
{
	struct directory *directory = context;

	if (request->wanted == BLOB_REQUEST_TREE && !directory->packer)
		return start_packer(directory, fd, err);
	return request->wanted == BLOB_REQUEST_FILE && !directory->is_root
		       ? open_within(directory->fd, request->err.text, fd, err)
		       : 0;
}

static int convert_directory(struct conversion *conversion, int fd, bool is_root, struct error *err)
{
	struct directory directory = { fd, is_root, .error_fd = -1 };
	struct error failure = { 0 };

	conversion->open_blob = open_blob;
	conversion->context = &directory;
	int result = conversion_run(conversion, err);
	if (directory.packer > 0) {
		kill(directory.packer, SIGKILL);
		waitpid(directory.packer, NULL, 0);
		fd_read_at(directory.error_fd, failure.text, sizeof(failure.text) - 1, 0);
	}
	return failure.text[0] ? fail_as(err, VMM_ERROR_INVALID, "%s", failure.text) : result;
}

static int import(const struct image_import_request *request, struct error *err)
{
	int source = request->fds.source;
	struct conversion conversion;
	struct stat status;

	if (fstat(source, &status) < 0 || isatty(source))
		return fail_as(err, VMM_ERROR_INVALID, "it is no file, pipe or directory");
	bool is_directory = S_ISDIR(status.st_mode);
	if (conversion_prepare(&conversion, is_directory ? INPUT_DIRECTORY : INPUT_FILE,
			       &request->options, err) < 0)
		return -1;
	snprintf(conversion.params.wanted, sizeof(conversion.params.wanted), "%s",
		 request->tag ?: request->name);
	conversion.params.must_match = request->tag;
	/* With a directory's descriptor, a jailed process would hold more than it needs. */
	conversion.source = is_directory ? -1 : source;
	if ((is_directory ? convert_directory(&conversion, source, request->options.is_root, err)
			  : conversion_run(&conversion, err)) < 0)
		return -1;
	AUTO_FREE char *path = strcmp(request->path, "-") ? tree_anchor(request->path) : NULL;
	return image_store_add((struct image){ .name = request->name,
					       .source = path ?: request->path,
					       .settings = conversion.found.settings },
			       conversion.disk, err);
}

int import_source(const struct image_import_request *request, struct error *err)
{
	return import(request, err) < 0 ? fail_within(err, "cannot import %s: ", request->path) : 0;
}
