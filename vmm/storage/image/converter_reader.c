#include "converter_reader.h"

#include "fd.h"
#include "vmm.h"

int converter_check_report(struct converter_report *report, struct error *err)
{
	bool is_valid =
		report->kind <= CONVERTER_DONE && report->wish <= WISH_BLOB && report->disk <= 1;

	report->err.text[sizeof(report->err.text) - 1] = '\0';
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
