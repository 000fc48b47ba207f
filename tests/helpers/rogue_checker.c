/* A compromised checker, in the real jail. The destination's name says what it does. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail_child.h"
#include "jails.h"
#include "staging_client.h"

int main(void)
{
	static const char *const ways_out[] = { "..", "../mine", "../../../../mine", "link/mine" };
	struct inventory_summary summary = { 0 };
	struct checker_config config;
	struct error err;
	int staging;

	jail_begin(&config, sizeof(config), &staging, 1);
	checker_enter_jail(staging);
	if (strcmp(config.name, "write") == 0)
		staging_call(STAGING_WRITE, NULL, 0, "x", 1);
	bool has_reached = openat(staging, STAGING_TOP "/planted", O_WRONLY | O_CREAT, 0644) >= 0 ||
			   openat(staging, "../../../mine", O_RDONLY) >= 0 ||
			   S_ISREG(staging_existing_mode("mine", NULL));
	staging_enter(STAGING_TOP);
	FOR_EACH (way, ways_out)
		has_reached |= staging_existing_mode(*way, NULL) ||
			       staging_call(STAGING_REMOVE, *way, 0, NULL, 0) >= 0;
	staging_enter("link");
	has_reached |= staging_existing_mode("mine", NULL) ||
		       staging_call(STAGING_WRITE_GIT_CONFIG, NULL, 0, NULL, 0) >= 0;
	if (has_reached) {
		error_set(&err, 0, "it has got out");
		jail_fail(&err);
	}
	staging_finish(STAGING_CHECKED, &summary, sizeof(summary));
}
