/*
 * vmm_arrange(): sets a guest up as a container, by sending its agent the steps that
 * agent_request.h describes.
 */
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "api.h"
#include "fd.h"
#include "text.h"

#define MAX_MOUNTS 1024
#define MAX_COPIED_BYTES (4 * GIB)
#define SMALL_BYTES (64 * KIB)
#define IN_MEMORY "/dev/.vmm/mounts"
#define ON_DISK "/.vmm"

struct script {
	struct vmm_file *file;
	FILE *out;
	bool has_failed;
	struct error failure; /* What the guest has reported. */
	uint64_t copied_bytes;
};

static ssize_t send_some(void *cookie, const char *data, size_t size)
{
	struct script *script = cookie;

	script->has_failed =
		script->has_failed || file_send(script->file, data, size, &script->failure) < 0;
	return script->has_failed ? 0 : (ssize_t)size;
}

/* A space in FORMAT ends a word. */
PRINTF_LIKE(2) static void put(struct script *script, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	for (const char *next = format; *next; next++) {
		if (*next != '%')
			fputc(*next == ' ' ? '\0' : *next, script->out);
		else if (*++next == 's')
			fputs(va_arg(arguments, const char *), script->out);
		else if (*next == 'u')
			fprintf(script->out, "%u", va_arg(arguments, unsigned));
		else if (*next++ == 'l')
			fprintf(script->out, "%lu", va_arg(arguments, uint64_t));
	}
	va_end(arguments);
	fputc('\0', script->out);
}

static void put_pairs(struct script *script, const char *step, const char *const *list,
		      const char *separator)
{
	FOR_EACH_TEXT (item, list) {
		const char *middle = strstr(*item, separator) ?: strchr(*item, '\0');

		put(script, "%s", step);
		fwrite(*item, 1, (size_t)(middle - *item), script->out);
		put(script, " %s", text_after(middle, separator) ?: "");
	}
}

static int put_file(struct script *script, const char *name, const FTSENT *entry, struct error *err)
{
	const struct stat *status = entry->fts_statp;
	AUTO_CLOSE int file = open(entry->fts_accpath, O_RDONLY | O_NONBLOCK | O_CLOEXEC |
							       (entry->fts_level ? O_NOFOLLOW : 0));
	uint64_t size = (uint64_t)status->st_size;
	char data[64 * KIB];

	put(script, "file %s %u %u %u %lu", name, status->st_mode & ALLPERMS, status->st_uid,
	    status->st_gid, size);
	for (uint64_t done = 0; done < size && !script->has_failed;) {
		ssize_t more = fd_read_at(file, data, MIN(sizeof(data), size - done), done);

		if (more <= 0)
			return more < 0 ? fail_errno(err, "cannot read %s", entry->fts_path)
					: fail(err, "%s is shorter than its size", entry->fts_path);
		done += fwrite(data, 1, (size_t)more, script->out);
	}
	return 0;
}

/* Sockets, devices and what is mounted below are left out. */
static int put_entry(struct script *script, const char *name, const FTSENT *entry,
		     struct error *err)
{
	const struct stat *status = entry->fts_statp;
	char target[PATH_MAX] = "";

	script->copied_bytes +=
		4 * KIB + (entry->fts_info == FTS_F ? (uint64_t)status->st_size : 0);
	if (script->copied_bytes > MAX_COPIED_BYTES)
		return fail_as(err, VMM_ERROR_INVALID, "the mounts hold more than %lu GiB, at %s",
			       MAX_COPIED_BYTES / GIB, entry->fts_path);
	errno = entry->fts_errno;
	if (errno ||
	    (entry->fts_info == FTS_SL && readlink(entry->fts_accpath, target, PATH_MAX - 1) < 0))
		return fail_errno(err, "cannot read %s", entry->fts_path);
	if (entry->fts_info == FTS_D)
		put(script, "directory %s %u %u %u", name, status->st_mode & ALLPERMS,
		    status->st_uid, status->st_gid);
	else if (entry->fts_info == FTS_SL)
		put(script, "link %s %s", name, target);
	return entry->fts_info == FTS_F ? put_file(script, name, entry, err) : 0;
}

static int put_tree(struct script *script, const struct vmm_mount *mount, const char *place,
		    struct error *err)
{
	FTS *tree = fts_open((char *[]){ (char *)mount->source, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
	int result = tree ? 0 : fail_errno(err, "cannot read %s", mount->source);
	size_t top = strlen(mount->source);

	for (FTSENT *entry; result == 0 && !script->has_failed && (entry = fts_read(tree));) {
		char name[2 * PATH_MAX];
		const char *rest = entry->fts_path + MIN(top, entry->fts_pathlen);

		snprintf(name, sizeof(name), "%s%s%s", place, *rest && *rest != '/' ? "/" : "",
			 rest);
		result = put_entry(script, name, entry, err);
		if (mount->flags & VMM_MOUNT_EMPTY)
			break;
	}
	if (tree)
		fts_close(tree);
	return result;
}

/* What the host keeps only in memory, such as a secret, stays off the guest's disk. */
static int put_mount(struct script *script, const struct vmm_mount *mount, size_t number,
		     struct error *err)
{
	struct stat status, above;
	struct statfs system;
	char place[64], parent[PATH_MAX + 4];

	if (!mount->source) {
		put(script, "tmpfs %s %s", mount->path, mount->options ?: "");
		return 0;
	}
	if (stat(mount->source, &status) < 0 || statfs(mount->source, &system) < 0)
		return fail_errno(err, "cannot read %s", mount->source);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return fail_as(err, VMM_ERROR_INVALID, "%s is neither a file nor a directory",
			       mount->source);
	snprintf(parent, sizeof(parent), "%s/..", mount->source);
	bool is_own_mount = stat(parent, &above) == 0 && above.st_dev != status.st_dev;
	bool is_in_memory = S_ISREG(status.st_mode) ? (uint64_t)status.st_size <= SMALL_BYTES
						    : system.f_type == TMPFS_MAGIC && is_own_mount;
	snprintf(place, sizeof(place), "%s/%zu", is_in_memory ? IN_MEMORY : ON_DISK, number);
	if (put_tree(script, mount, place, err) < 0)
		return -1;
	put(script, "bind %s %s", mount->path, place);
	return 0;
}

static void put_restriction(struct script *script, const char *path, uint64_t flags)
{
	uint64_t kernels = (flags & VMM_MOUNT_READ_ONLY ? MS_RDONLY : 0) |
			   (flags & VMM_MOUNT_NO_EXEC ? MS_NOEXEC : 0) |
			   (flags & VMM_MOUNT_NO_SUID ? MS_NOSUID : 0);

	if (kernels)
		put(script, "restrict %s %lu", path, kernels);
}

static int put_all(struct script *script, const struct vmm_arrangement *arrangement,
		   const struct vmm_mount *mounts, size_t count, struct error *err)
{
	if (arrangement->hostname)
		put(script, "hostname %s", arrangement->hostname);
	if (arrangement->mac)
		put(script, "mac %s", arrangement->mac);
	if (arrangement->mtu)
		put(script, "mtu %lu", arrangement->mtu);
	if (arrangement->address)
		put(script, "address %s", arrangement->address);
	put_pairs(script, "route", arrangement->routes, " via ");
	put_pairs(script, "neighbour", arrangement->neighbours, " ");
	put_pairs(script, "sysctl", arrangement->sysctls, "=");
	for (size_t i = 0; i < count; i++)
		if (put_mount(script, &mounts[i], i, err) < 0)
			return -1;
	/* The restrictions come last, since one mount may need its mount point made in another. */
	for (size_t i = 0; i < count; i++)
		put_restriction(script, mounts[i].path, mounts[i].flags);
	put_restriction(script, "/", arrangement->read_only ? VMM_MOUNT_READ_ONLY : 0);
	fputc('\0', script->out);
	fflush(script->out);
	return script->has_failed ? (*err = script->failure, -1) : file_finish(script->file, err);
}

static int arrange(struct vmm_sandbox *sandbox, const struct vmm_arrangement *arrangement,
		   struct error *err)
{
	AUTO_FREE struct vmm_mount *mounts = calloc(MAX_MOUNTS, sizeof(*mounts));
	const char *paths[MAX_MOUNTS + 1] = { 0 };
	struct arrange_request request = { api_address(sandbox), paths,
					   .timeout_ms = arrangement->timeout_ms };
	struct script script = { 0 };
	size_t count = 0;

	for (; mounts && arrangement->mounts && arrangement->mounts[count]; count++) {
		if (count == MAX_MOUNTS)
			return fail_as(err, VMM_ERROR_INVALID, "there are more than %d mounts",
				       MAX_MOUNTS);
		if (api_take(&mounts[count], sizeof(*mounts), arrangement->mounts[count], err) < 0)
			return -1;
		if (!(paths[count] = mounts[count].path) || paths[count][0] != '/')
			return fail_as(err, VMM_ERROR_INVALID, "a mount's path is not absolute");
	}

	script.out = fopencookie(&script, "w", (cookie_io_functions_t){ .write = send_some });
	int result = !mounts || !script.out ? fail(err, "out of memory")
					    : file_begin(REQUEST_OF(arrange_request, &request), NULL, sandbox->listener, &script.file, err)
						      ?: put_all(&script, arrangement, mounts, count, err);
	script.has_failed = true;
	fclose_pointed(&script.out);
	vmm_file_close(script.file);
	return result;
}

int vmm_arrange(struct vmm_sandbox *sandbox, const struct vmm_arrangement *arrangement,
		struct vmm_error *error)
{
	struct vmm_arrangement ours = { 0 };
	struct error err;

	return api_result(api_take(&ours, sizeof(ours), arrangement, &err)
				  ?: arrange(sandbox, &ours, &err),
			  &err, error);
}
