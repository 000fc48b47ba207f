/* The system calls that each kind of trusted program gives up. See confine.h. */
#include "jail_table.h"

const struct jail_table jail_tables[] = {
	{ "confined_parent_filter", .denied_groups = JAIL_ATTACKS },
	{ "confined_online_filter", .denied_groups = JAIL_ATTACKS | JAIL_PROGRAMS },
	{ "confined_offline_filter", .denied_groups = JAIL_ATTACKS | JAIL_PROGRAMS | JAIL_NETWORK },
	{ 0 },
};
