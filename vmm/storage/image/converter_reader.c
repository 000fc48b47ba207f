#include "converter_reader.h"

#include "fd.h"
#include "vmm.h"

int converter_check_message(struct converter_message *message, struct error *err)
{
	bool is_valid = message->kind <= CONVERTER_DONE && message->wanted <= BLOB_REQUEST_BLOB &&
			message->disk <= 1;

	message->err.text[sizeof(message->err.text) - 1] = '\0';
	return is_valid ? 0
			: fail_as(err, VMM_ERROR_INTERNAL,
				  "the converter has sent a malformed message");
}

int converter_read_settings(int fd, struct image *found, struct error *err)
{
	size_t size;

	found->text = fd_read_all(fd, IMAGE_MAX_BYTES, &size);
	if (!found->text)
		return fail_errno(err, "cannot read the image's settings");
	return fields_read(image_fields, found, found->text, size, err) < 0
		       ? -1
		       : image_check_settings(&found->settings, err);
}
