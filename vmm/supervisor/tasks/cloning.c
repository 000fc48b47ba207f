#include "cloning.h"

#include "fd.h"
#include "pages.h"
#include "text.h"

void cloning_close(struct cloning *cloning)
{
	session_seal(cloning->free_pages);
	fd_close(&cloning->free_pages);
}

static void ask(struct cloning *cloning, struct session_cloning what, int free_pages)
{
	cloning_close(cloning);
	*cloning = (struct cloning){ cloning->session, cloning->is_supported, what.type,
				     cloning->number + 1, .free_pages = -1 };
	session_send_fds(
		cloning->session,
		(struct session_request){ SESSION_CLONING, cloning->number, .cloning = what },
		&free_pages, 1);
}

void cloning_ask(struct cloning *cloning, enum wire_type type)
{
	ask(cloning, (struct session_cloning){ .type = (uint16_t)type }, -1);
}

int cloning_list_free(struct cloning *cloning, uint64_t memory_end, struct error *err)
{
	int theirs, ours = session_make_output(&theirs, err);

	if (ours < 0)
		return -1;
	ask(cloning, (struct session_cloning){ WIRE_LIST_FREE, memory_end / PAGE_BYTES / 8 },
	    theirs);
	cloning->free_pages = ours;
	return 0;
}

void cloning_accept(struct cloning *cloning, const struct session_cloning_done *answer)
{
	if (cloning->is_answered || answer->number != cloning->number)
		return;
	cloning->is_answered = true;
	cloning->answer = *answer;
}

static const char *explain_failure(const struct cloning *cloning)
{
	if (!cloning->is_supported)
		return "its agent is from an older vmm, until it is stopped and started";
	return cloning->is_answered ? "the guest could not do that"
				    : "the guest did not answer in time";
}

struct error cloning_warning(const struct cloning *cloning)
{
	struct error warning = { 0 };

	if (cloning->type == WIRE_LIST_FREE) {
		if (!cloning->answer.has_succeeded)
			error_set(&warning, 0,
				  "the snapshot may hold the variables of finished commands, since "
				  "its free memory was not erased: %s",
				  explain_failure(cloning));
		return warning;
	}
	if (!cloning->answer.has_succeeded)
		error_set(&warning, 0,
			  "a clone's programs will run before it has its own random numbers and "
			  "ids, since they were not frozen: %s",
			  explain_failure(cloning));
	else if (!cloning->answer.boot_id.size)
		error_set(&warning, 0,
			  "clones will share a boot id, since the guest did not find it");
	if (cloning->answer.programs[0])
		text_append(warning.text, sizeof(warning.text),
			    "%sclones share the keys and random state inside these running "
			    "programs: %s",
			    warning.text[0] ? "; " : "", cloning->answer.programs);
	return warning;
}
