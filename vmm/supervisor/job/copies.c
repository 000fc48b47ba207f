#include "copies.h"

#include <string.h>
#include <sys/stat.h>

#include "archive_stream.h"
#include "fd.h"
#include "message.h"
#include "reply.h"
#include "tree.h"

/* Cuts TEXT in two. A path on the host may have colons in it, as may one in the guest after "/". */
static int parse_copy(char *text, bool is_inward, struct vmm_copy *copy, struct error *err)
{
	char *colon = text ? strchr(text, ':') : NULL;

	if (colon && is_inward)
		colon = strstr(colon, ":/") ?: strrchr(text, ':');
	if (!colon || colon == text || !colon[1])
		return fail_as(err, VMM_ERROR_INVALID, "%s, and '%s' is not",
			       is_inward ? "`--copy-in` takes HOST:GUEST"
					 : "`--copy-out` takes GUEST:HOST",
			       text ?: "");
	*colon = '\0';
	copy->source = text;
	copy->destination = colon + 1;
	return 0;
}

/* Returns where a path leads now, to be freed. Its last component need not exist. */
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

/* An earlier copy out could leave a symbolic link that would redirect this one. */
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

static int check_copies(const char *const *list, bool is_inward, struct error *err)
{
	FOR_EACH_TEXT (item, list) {
		AUTO_FREE char *text = strdup(*item);
		struct archive_place place = { .directory = -1 };
		struct vmm_copy copy;
		struct stat status;
		int result = parse_copy(text, is_inward, &copy, err);

		if (result == 0 && !is_inward)
			result = archive_locate_safely(copy.source, copy.destination, &place, err);
		else if (result == 0 && lstat(copy.source, &status) < 0)
			result = fail_errno(err, "cannot read %s, for `--copy-in`", copy.source);
		fd_close(&place.directory);
		err->code = VMM_ERROR_INVALID;
		if (result < 0)
			return -1;
	}
	return 0;
}

int copies_prepare(struct copies *copies, const struct vmm_config *config, struct error *err)
{
	copies->in = config->copy_in;
	copies->out = config->copy_out;
	if (check_copies(copies->in, true, err) < 0 || check_copies(copies->out, false, err) < 0)
		return -1;
	return remember_places(copies, err);
}

int copies_start_next(struct copies *copies, bool is_inward, struct copy_request *request,
		      struct error *err)
{
	const char *place = is_inward ? NULL : *copies->places++;
	AUTO_FREE char *text = strdup(is_inward ? *copies->in++ : *copies->out++);
	const struct request_type *type =
		is_inward ? &copy_in_request_type : &copy_out_request_type;

	copies->is_inward = is_inward;
	if (parse_copy(text, is_inward, &request->copy, err) == 0 &&
	    (is_inward || check_place(request->copy.destination, place, err) == 0) &&
	    helper_start(&copies->helper, HELPER_COPY, (struct request){ type, .body = request },
			 err) == 0)
		return 0;
	helper_close(&copies->helper);
	return -1;
}

void copies_watch(struct copies *copies, struct pollset *set)
{
	pollset_add(set, copies->helper.socket, POLLIN, &copies->has_reply);
}

enum copy_event copies_pump(struct copies *copies, struct error *message)
{
	static struct reply reply;

	if (!copies->has_reply)
		return COPY_NO_EVENT;
	copies->has_reply = false;
	if (message_receive(copies->helper.socket, &reply, sizeof(reply), NULL, 0) <= 0)
		reply = (struct reply){ REPLY_ERROR, VMM_ERROR_INTERNAL, "a copy was killed" };
	if (reply_is_final(&reply))
		helper_close(&copies->helper);
	(void)fail_as(message, (int)reply.value, "%s", reply.text);
	return reply.kind == REPLY_ERROR     ? COPY_FAILED
	       : reply.kind == REPLY_WARNING ? COPY_WARNED
					     : COPY_NO_EVENT;
}
