#include "error.h"

#include <stdarg.h>
#include <string.h>

#include "text_buffer.h"

#define MAX_BEFORE_CAUSE 768

void error_set(struct error *err, int number, const char *format, ...)
{
	int saved = errno;
	va_list arguments;

	err->code = 0;
	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	if (number) {
		/* A long path is cut, so that the cause after it still fits. */
		if (strlen(err->text) > MAX_BEFORE_CAUSE)
			memcpy(err->text + MAX_BEFORE_CAUSE, "...", sizeof("..."));
		/* Unlike strerror(), this opens no file of translations, so it works in a jail. */
		text_append(err->text, sizeof(err->text), ": %s", strerrordesc_np(number));
	}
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
