#include "error.h"

#include <stdarg.h>
#include <string.h>

#include "text.h"

void error_set(struct error *err, int number, const char *format, ...)
{
	int saved = errno;
	va_list arguments;

	err->code = 0;
	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	/* Unlike strerror(), this never looks for a translation on disk, so it works in a jail. */
	if (number)
		text_append(err->text, sizeof(err->text), ": %s", strerrordesc_np(number));
	errno = saved;
}

void error_prefix(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	text_append(err->text, sizeof(err->text), "%s", cause.text);
}
