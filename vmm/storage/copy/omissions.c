#include "omissions.h"

#define MAX_WARNINGS 100 /* For each kind. The guest chooses how many entries there are. */

void omissions_fail(struct omissions *omissions, const struct error *why)
{
	if (!failures_add(&omissions->failures, why) &&
	    omissions->failures.unlisted <= MAX_WARNINGS)
		omissions->warn(omissions->context, why->text);
}

void omissions_withhold(struct omissions *omissions, const struct error *why)
{
	if (++omissions->withheld <= MAX_WARNINGS)
		omissions->warn(omissions->context, why->text);
}

int omissions_conclude(struct omissions *omissions, struct error *err)
{
	struct error more;

	if (omissions->withheld > MAX_WARNINGS) {
		error_set(&more, 0,
			  "%lu more links and files of Git's are left out; see `--verbatim`",
			  omissions->withheld - MAX_WARNINGS);
		omissions->warn(omissions->context, more.text);
	}
	return failures_check(&omissions->failures, err);
}
