#include <stdarg.h>
#include <string.h>

#include "cli.h"
#include "terminal.h"
#include "text.h"

int say(const char *format, ...)
{
	char raw[2 * KIB], safe[4 * sizeof(raw)] = "";
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_append_escaped(safe, sizeof(safe), raw, strlen(raw));
	fprintf(stderr, "vmm: %s%s", safe, terminal_newline());
	return EXIT_VMM_FAILED;
}
