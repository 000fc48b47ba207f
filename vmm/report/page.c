#include "page.h"

int page_write(int output, const char *facts, int log, int diff, struct error *err)
{
	return fail(err, "there is no page yet for %s %d %d %d", facts, output, log, diff);
}
