#include "signal_name.h"

#include <signal.h>
#include <string.h>

#include "text.h"

int signal_name_parse(const char *text)
{
	const char *name =
		strncasecmp(text, "SIG", strlen("SIG")) == 0 ? text + strlen("SIG") : text;
	uint64_t number;

	if (text_to_number(text, NSIG - 1, &number))
		return (int)number;
	for (int signal = 1; signal < NSIG; signal++)
		if (sigabbrev_np(signal) && strcasecmp(sigabbrev_np(signal), name) == 0)
			return signal;
	return -1;
}
