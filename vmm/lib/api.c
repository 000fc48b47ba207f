#include "api.h"

#include <string.h>

#include "mentions.h"
#include "text.h"

const char *vmm_version(void)
{
	return VMM_VERSION;
}

int api_result(int result, const struct error *err, struct vmm_error *error)
{
	if (result >= 0)
		return 0;
	if (error) {
		*error = (struct vmm_error){ .code = err->code ? (enum vmm_error_code)err->code
							       : VMM_ERROR_HOST };
		text_append_escaped(error->message, sizeof(error->message), err->text,
				    strlen(err->text));
		mentions_translate(error->message, sizeof(error->message));
	}
	return -1;
}

int api_take(void *ours, size_t our_size, const void *theirs, struct error *err)
{
	size_t size = theirs ? *(const size_t *)theirs : 0;

	if (size < sizeof(size))
		return fail_as(err, VMM_ERROR_INVALID, "a struct is missing, or has no size");
	for (size_t i = our_size; i < size; i++)
		if (((const char *)theirs)[i])
			return fail_as(err, VMM_ERROR_INVALID,
				       "a struct sets a member that libvmm " VMM_VERSION " lacks");
	memcpy(ours, theirs, MIN(size, our_size));
	return 0;
}

void api_give(void *theirs, const void *ours, size_t our_size)
{
	size_t size = *(size_t *)theirs;

	memcpy(theirs, ours, MIN(size, our_size));
	*(size_t *)theirs = size;
}
