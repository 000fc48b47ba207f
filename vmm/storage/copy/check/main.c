/* vmm-check: decides what may come out of a tree that vmm-unpack has made, and hashes its files. */
#include "checker.h"
#include "jail_child.h"
#include "jails.h"
#include "staging_client.h"

int main(void)
{
	struct inventory_summary summary;
	struct checker_config config;
	struct error err;
	int directory;

	jail_begin(&config, sizeof(config), &directory, 1);
	checker_enter_jail(directory);
	if (check_staged_tree(&config, directory, &summary, &err) < 0)
		jail_fail(&err);
	staging_finish(STAGING_CHECKED, &summary, sizeof(summary));
}
