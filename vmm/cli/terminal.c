#include "terminal.h"

#include <stdatomic.h>
#include <termios.h>
#include <unistd.h>

static struct termios original;
static atomic_bool is_raw;

struct winsize terminal_size(void)
{
	struct winsize size;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
			return size;
	return (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

bool terminal_make_raw(void)
{
	if (tcgetattr(STDIN_FILENO, &original) < 0)
		return false;
	struct termios raw = original;
	cfmakeraw(&raw);
	is_raw = true;
	return tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(void)
{
	if (atomic_exchange(&is_raw, false))
		tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

const char *terminal_newline(void)
{
	return is_raw && isatty(STDERR_FILENO) ? "\r\n" : "\n";
}
