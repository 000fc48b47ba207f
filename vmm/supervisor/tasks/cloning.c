#include "cloning.h"

#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"
#include "text.h"

void cloning_close(struct cloning *cloning)
{
	fd_close(&cloning->free_pages);
}

static void ask(struct cloning *cloning, enum wire_type type)
{
	cloning_close(cloning);
	*cloning = (struct cloning){
		cloning->is_supported,
		{ .type = (uint16_t)type, .task = cloning->request.task + 1 },
		.free_pages = -1,
	};
}

void cloning_scrub(struct cloning *cloning)
{
	ask(cloning, WIRE_SCRUB);
}

int cloning_list_free(struct cloning *cloning, uint64_t memory_end, struct error *err)
{
	ask(cloning, WIRE_LIST_FREE);
	cloning->bitmap_bytes = memory_end / PAGE_BYTES / 8;
	cloning->free_pages = fd_holding("", 0);
	return cloning->free_pages < 0 ? fail_errno(err, "cannot make a file in memory") : 0;
}

void cloning_freeze(struct cloning *cloning)
{
	ask(cloning, WIRE_FREEZE);
}

void cloning_thaw(struct cloning *cloning)
{
	ask(cloning, WIRE_THAW);
}

void cloning_accept_greeting(struct cloning *cloning, const struct wire_header *hello)
{
	cloning->is_supported = hello->offset & WIRE_PREPARES_CLONES;
	cloning->is_sent = cloning->is_answered;
}

static void accept_free_pages(const struct cloning *cloning, const struct wire_frame *frame)
{
	uint64_t offset = frame->header.offset;

	if (offset < cloning->bitmap_bytes)
		(void)!pwrite(cloning->free_pages, frame->payload,
			      MIN(frame->header.size, cloning->bitmap_bytes - offset),
			      (off_t)offset);
}

static void accept_frozen(struct cloning *cloning, const struct wire_frame *frame)
{
	const size_t id_size = sizeof(cloning->boot_id);

	if (frame->header.size < id_size)
		return;
	memcpy(&cloning->boot_id, frame->payload, id_size);
	memcpy(cloning->programs, frame->payload + id_size,
	       MIN(frame->header.size - id_size, sizeof(cloning->programs) - 1));
}

bool cloning_accept(struct cloning *cloning, const struct wire_frame *frame)
{
	const struct wire_header *header = &frame->header;

	if (header->type != WIRE_FREE_PAGES && header->type != WIRE_SCRUBBED &&
	    header->type != WIRE_FROZEN)
		return false;
	if (cloning->is_answered || header->task != cloning->request.task)
		return true;
	if (header->type == WIRE_FREE_PAGES) {
		accept_free_pages(cloning, frame);
		return true;
	}
	if (cloning->request.type == WIRE_FREEZE)
		accept_frozen(cloning, frame);
	cloning->is_answered = true;
	cloning->has_succeeded = header->value;
	return true;
}

void cloning_send(struct cloning *cloning, struct link *link)
{
	if (cloning->is_supported && cloning->request.type && !cloning->is_sent)
		cloning->is_sent = link_say(link, cloning->request);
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

	if (cloning->request.type == WIRE_LIST_FREE) {
		if (!cloning->has_succeeded)
			error_set(&warning, 0,
				  "the snapshot may hold the variables of finished commands, since "
				  "its "
				  "free memory was not erased: %s",
				  explain_failure(cloning));
		return warning;
	}
	if (!cloning->has_succeeded)
		error_set(&warning, 0,
			  "a clone's programs will run before it has its own random numbers and "
			  "ids, since they were not frozen: %s",
			  explain_failure(cloning));
	else if (!cloning->boot_id.size)
		error_set(&warning, 0,
			  "clones will share a boot id, since the guest did not find it");
	if (cloning->programs[0])
		text_append(warning.text, sizeof(warning.text),
			    "%sclones share the keys and random state inside these running "
			    "programs: %s",
			    warning.text[0] ? "; " : "", cloning->programs);
	return warning;
}
