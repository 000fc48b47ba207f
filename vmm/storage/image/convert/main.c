/* vmm-convert: the only program on the host that reads an image's archives, manifests and disks. */
#include <iconv.h>
#include <langinfo.h>
#include <unistd.h>

#include "container.h"
#include "disk.h"
#include "fd.h"
#include "jail_child.h"
#include "tar.h"

#define MAX_MEMORY_BYTES (2 * GIB)

extern const struct jail_filter converter_filter; /* from calls.c */

struct converter {
	struct converter_params params;
	int fds[CONVERTER_FD_COUNT];
	struct view source;
	struct root roots[2];
	struct manifest manifest;
	struct image image;
};

/* The libraries open files on first use, so that must happen before the jail is entered. */
static int warm_up(struct error *err)
{
	struct hash hash;

	initialize_ext2_error_table();
	json_object_seed(0);
	(void)iconv_open(nl_langinfo(CODESET), "UTF-8");
	return hash_begin(&hash, "sha256:", err) < 0 ? -1 : hash_begin(&hash, "sha512:", err);
}

static int enter_jail(const struct converter_params *params, struct error *err)
{
	const struct jail_limits limits = { .fds = 32,
					    .threads = 1,
					    .file_bytes = ext4_largest_bytes(params->limit_bytes),
					    .root = -1,
					    .memory_bytes = MAX_MEMORY_BYTES };

	return warm_up(err) < 0 || jail_enter(&limits, err) < 0 ? -1
								: jail_seal(&converter_filter, err);
}

static struct root *begin(struct converter *converter, size_t which, struct error *err)
{
	struct root *root = &converter->roots[which];

	return root_begin(root, converter->fds[CONVERTER_FD_DISKS + which],
			  converter->params.limit_bytes, err) < 0
		       ? NULL
		       : root;
}

static int add_file(struct converter *converter, struct root *root, struct error *err)
{
	struct blob blob = { .fd = converter->fds[CONVERTER_FD_SOURCE] };

	return converter->source.layer_count || channel_finds_ext4(&converter->source)
		       ? disk_add(root, &converter->source, err)
		       : tar_add(root, &blob, err);
}

/*
 * Only the end of an archive may show whether it is a root or holds an image. So it is unpacked as
 * a root and, if that turns out to have a manifest, the image is made from the files in it.
 */
static struct root *convert(struct converter *converter, struct error *err)
{
	const struct converter_params *params = &converter->params;
	struct source source = { .is_registry = params->input == INPUT_REGISTRY };
	struct root *root = begin(converter, 0, err);
	struct blob tree = BLOB_NONE;

	if (!root || (params->input == INPUT_FILE && add_file(converter, root, err) < 0))
		return NULL;
	if (converter->fds[CONVERTER_FD_LAYER] >= 0)
		return root;
	source.archive = params->input == INPUT_FILE ? root : NULL;
	int found = manifest_find(&source, params, &converter->manifest, err);
	if (found < 0 || (found && source.archive && !(root = begin(converter, 1, err))))
		return NULL;
	if (found)
		found = container_add(root, &source, &converter->manifest,
				      &converter->image.settings, err);
	else if (!source.archive &&
		 (found = source_open(&source, BLOB_REQUEST_TREE, "", 0, &tree, err)) >= 0)
		found = tar_add(root, &tree, err);
	return found < 0 ? NULL : root;
}

/* Returns the file's size, or 0 for a pipe. It keeps the offset, where an archive starts. */
static uint64_t measure(int fd)
{
	off_t place = lseek(fd, 0, SEEK_CUR), size = lseek(fd, 0, SEEK_END);

	return lseek(fd, place, SEEK_SET) < 0 ? 0 : (uint64_t)size;
}

static int work(struct converter *converter, struct converter_message *message, struct error *err)
{
	const int *fds = converter->fds;
	char *text = NULL;
	size_t size;

	converter->source = (struct view){ .image = fds[CONVERTER_FD_SOURCE],
					   .size = measure(fds[CONVERTER_FD_SOURCE]) };
	converter->source.size = MAX(converter->source.size, converter->params.layer_bytes);
	if (fds[CONVERTER_FD_LAYER] >= 0 &&
	    view_add_layer(&converter->source, fds[CONVERTER_FD_LAYER], err) < 0)
		return -1;
	struct root *root =
		enter_jail(&converter->params, err) < 0 ? NULL : convert(converter, err);
	if (!root || root_finish(root, err) < 0 ||
	    fields_write(image_fields, &converter->image, &text, &size, err) < 0)
		return -1;
	message->disk = (uint32_t)(root - converter->roots);
	return fd_write_all(fds[CONVERTER_FD_SETTINGS], text, size) < 0
		       ? fail_errno(err, "cannot write the image's settings")
		       : 0;
}

int main(void)
{
	static struct converter converter;
	static struct converter_message message = { .kind = CONVERTER_DONE };
	struct error err;

	jail_begin(&converter.params, sizeof(converter.params), converter.fds, CONVERTER_FD_COUNT);
	if (work(&converter, &message, &err) < 0)
		jail_fail(&err);
	jail_write(&message, sizeof(message));
	_exit(EXIT_SUCCESS);
}
