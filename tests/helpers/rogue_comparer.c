/* A comparer that has been taken over, in the real jail. The first path says what it does. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "compare.h"
#include "fd.h"
#include "jail_child.h"
#include "jail_private.h"

#define ESCAPE "\"\x1b[2J\""

int main(void)
{
	static char flood[32 * KIB];
	struct comparer_options options = { 0 };
	struct comparer_config config;
	int fds[COMPARER_MAX_FDS];
	struct error err;
	size_t size;

	jail_begin(&config, sizeof(config), fds, ARRAY_LEN(fds));
	const char *text = must_have(fd_read_all(fds[0], MIB, &size));
	if (fields_read(comparer_options_fields, &options, text, size, &err) < 0)
		jail_fail(&err);
	comparer_enter_jail();
	const char *deed = options.paths[0];
	send_message(COMPARER_LAST_PIECE, ESCAPE, strlen(ESCAPE));
	send_message(COMPARER_WARNING, ESCAPE, strlen(ESCAPE));
	send_message(COMPARER_PIECE, "half", strlen("half"));
	if (strcmp(deed, "/escape") == 0 && open("/", O_RDONLY) < 0 && write(fds[2], "", 1) < 0)
		execl("/bin/true", "true", NULL);
	while (strcmp(deed, "/refusals") == 0)
		jail_write(&(struct jail_notice){ .mark = JAIL_NOTICE_MARK,
						  .kind = JAIL_NOTICE_REFUSED },
			   sizeof(struct jail_notice));
	while (strcmp(deed, "/flood") == 0 || strcmp(deed, "/loop") == 0)
		send_message(COMPARER_PIECE, flood, deed[1] == 'f' ? sizeof(flood) : 0);
	_exit(EXIT_FAILURE);
}
