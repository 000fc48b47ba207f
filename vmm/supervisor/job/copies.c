#include "copies.h"

#include <string.h>
#include <sys/stat.h>

#include "fd.h"
#include "parcel.h"
#include "tree.h"

/* Cuts TEXT in two. A path on the host may have colons in it, as may one in the guest after "/". */
static int parse_copy(char *text, enum order_kind kind, struct vmm_copy *copy, struct error *err)
{
	char *colon = text ? strchr(text, ':') : NULL;

	if (colon && kind == ORDER_COPY_IN)
		colon = strstr(colon, ":/") ?: strrchr(text, ':');
	if (!colon || colon == text || !colon[1])
		return fail_as(err, VMM_ERROR_INVALID, "%s, and '%s' is not",
			       kind == ORDER_COPY_IN ? "--copy-in takes HOST:GUEST"
						     : "--copy-out takes GUEST:HOST",
			       text ?: "");
	*colon = '\0';
	*copy = (struct vmm_copy){ .source = text, .destination = colon + 1 };
	return 0;
}

/* Where a path leads now, whether or not its last part exists. To be freed. */
static char *resolve(const char *path)
{
	return realpath(path, NULL) ?: tree_anchor(path);
}

static int remember_places(struct copies *copies, struct error *err)
{
	size_t count = 0;

	FOR_EACH_TEXT (item, copies->out)
		count++;
	copies->places = calloc(count + 1, sizeof(*copies->places));
	for (size_t i = 0; copies->places && i < count; i++)
		copies->places[i] = resolve(strchr(copies->out[i], ':') + 1);
	return copies->places ? 0 : fail(err, "out of memory");
}

/* One copy may leave a link on the way to the next, and nobody gets to look in between. */
static int check_place(const char *destination, const char *before, struct error *err)
{
	AUTO_FREE char *now = resolve(destination);

	if (now && before && strcmp(now, before) == 0)
		return 0;
	return fail_as(
		err, VMM_ERROR_GUEST,
		"nothing is copied to %s, which no longer leads where it did when the run began",
		destination);
}

static int check_copies(const char *const *list, enum order_kind kind, struct error *err)
{
	FOR_EACH_TEXT (item, list) {
		AUTO_FREE char *text = strdup(*item);
		struct parcel_place place = { .directory = -1 };
		struct vmm_copy copy;
		struct stat status;
		int result = parse_copy(text, kind, &copy, err);

		if (result == 0 && kind == ORDER_COPY_OUT)
			result = parcel_locate_safely(copy.source, copy.destination, &place, err);
		else if (result == 0 && lstat(copy.source, &status) < 0)
			result = fail_errno(err, "cannot read %s, for --copy-in", copy.source);
		fd_close(&place.directory);
		err->code = VMM_ERROR_INVALID;
		if (result < 0)
			return -1;
	}
	return 0;
}

int copies_prepare(struct copies *copies, const struct vmm_config *config, struct error *err)
{
	*copies = (struct copies){ .in = config->copy_in, .out = config->copy_out };
	if (check_copies(copies->in, ORDER_COPY_IN, err) < 0 ||
	    check_copies(copies->out, ORDER_COPY_OUT, err) < 0)
		return -1;
	return remember_places(copies, err);
}

int copies_take(struct copies *copies, enum order_kind kind, struct vmm_copy *copy, char **text,
		struct error *err)
{
	bool inward = kind == ORDER_COPY_IN;
	const char *place = inward ? NULL : *copies->places++;

	*text = strdup(inward ? *copies->in++ : *copies->out++);
	if (parse_copy(*text, kind, copy, err) < 0)
		return -1;
	return inward ? 0 : check_place(copy->destination, place, err);
}
