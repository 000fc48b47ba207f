#include "image.h"

#include <fcntl.h>
#include <string.h>

#include "fd.h"
#include "reference.h"
#include "text.h"
#include "vmm.h"

const struct field image_fields[] = {
	FIELD(image, format),
	FIELD(image, name),
	FIELD(image, digest),
	FIELD(image, disk),
	FIELD(image, created_at_ms),
	FIELD(image, source),
	FIELD(image, manifest),
	FIELD(image, definition),
	FIELD(image, base),
	FIELD(image, base_digest),
	FIELD(image, settings.entrypoint),
	FIELD(image, settings.arguments),
	FIELD(image, settings.environment),
	FIELD(image, settings.directory),
	FIELD(image, settings.user),
	FIELD(image, settings.kernel),
	FIELD(image, settings.init),
	{ 0 },
};

bool image_names_kernel(const char *kernel)
{
	return kernel && (strcmp(kernel, KERNEL_FULL) == 0 || strcmp(kernel, KERNEL_STRIPPED) == 0);
}

int image_check_settings(const struct image_settings *settings, struct error *err)
{
	const char *kernel = settings->kernel;

	if (kernel && !image_names_kernel(kernel))
		return fail(err,
			    "an image's kernel is " KERNEL_FULL " or " KERNEL_STRIPPED ", not '%s'",
			    kernel);
	if (settings->directory && strlen(settings->directory) >= PATH_MAX - 1)
		return fail(err, "the image's working directory is too long");
	return 0;
}

int image_lock_store(int operation, struct error *err)
{
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);

	if (store >= 0 && fd_lock(store, operation, HOME_LOCK_MS) < 0)
		return fail_errno(err, "cannot lock the images in " HOME_IN_WORDS);
	return fd_take(&store);
}

int image_name_file(const char *name, char file[NAME_MAX + 1], struct error *err)
{
	struct reference reference;

	if (reference_parse(name, &reference, err) < 0)
		return -1;
	snprintf(file, NAME_MAX + 1, "%s" IMAGE_SUFFIX, reference.shortest);
	for (char *slash = file; (slash = strchr(slash, '/'));)
		*slash = '+';
	return 0;
}

static bool is_disk_name(const char *disk)
{
	return disk && strspn(disk, "0123456789abcdef") == IMAGE_DIGEST_DIGITS &&
	       !disk[IMAGE_DIGEST_DIGITS];
}

int image_read_file(int store, const char *file, struct image *image, struct error *err)
{
	AUTO_CLOSE int fd = openat(store, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	size_t size = 0;

	*image = (struct image){ .text = fd < 0 ? NULL : fd_read_all(fd, IMAGE_MAX_BYTES, &size) };
	if (!image->text)
		return fail_as(err, errno == ENOENT ? VMM_ERROR_NOT_FOUND : VMM_ERROR_HOST, "%s",
			       strerrordesc_np(errno));
	if (fields_read_stored(image_fields, image, image->text, size, IMAGE_FORMAT, err) < 0)
		return -1;
	if (!image->name || !image->digest || !is_disk_name(image->disk))
		return fail(err, "it is malformed");
	return image_check_settings(&image->settings, err);
}

int image_read(int store, const char *name, struct image *image, struct error *err)
{
	char file[NAME_MAX + 1];

	*image = (struct image){ 0 };
	if (image_name_file(name, file, err) < 0)
		return -1;
	if (image_read_file(store, file, image, err) == 0)
		return 0;
	if (err->code == VMM_ERROR_NOT_FOUND)
		return fail_as(err, VMM_ERROR_NOT_FOUND, "there is no image %s; see `vmm image ls`",
			       name);
	return fail_within(err,
			   "the image %s cannot be read, and may be replaced or removed: ", name);
}

void image_free(struct image *image)
{
	fields_free(image_fields, image);
	free(image->text);
	*image = (struct image){ 0 };
}

int image_open_disk(const char *disk, struct error *err)
{
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);
	char file[NAME_MAX];

	if (store < 0)
		return -1;
	snprintf(file, sizeof(file), "%s" IMAGE_DISK_SUFFIX, is_disk_name(disk) ? disk : "");
	int fd = openat(store, file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? fail_errno(err, "cannot open the image's disk, " HOME_IMAGES "/%s", file)
		      : fd;
}
