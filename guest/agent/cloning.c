#include "cloning.h"

#include <string.h>

#include "arguments.h"
#include "freezer.h"
#include "programs.h"
#include "scrub.h"
#include "setup.h"

/* The reply that waits for room on the link. Its type is 0 if there is none. */
static struct wire_header reply;
static struct iovec payload[2];

/* A scrub waits until the programs that started before its mark have been reported. */
static struct {
	bool is_waiting;
	uint32_t request;
	uint64_t mark;
} scrub;

static void list_free_pages(uint32_t request, uint64_t offset)
{
	static uint8_t bitmap[SCRUB_BITMAP_BYTES];
	ssize_t count =
		arguments_have_had_own_variables() ? scrub_find_free_pages(offset, bitmap) : 0;

	reply = (struct wire_header){ .type = count > 0 ? WIRE_FREE_PAGES : WIRE_SCRUBBED,
				      .task = request,
				      .value = count == 0,
				      .offset = offset };
	payload[0] = (struct iovec){ bitmap, count > 0 ? sizeof(bitmap) : 0 };
	payload[1].iov_len = 0;
}

static void begin_scrub(uint32_t request)
{
	arguments_note_finished();
	scrub.is_waiting = true;
	scrub.request = request;
	scrub.mark = arguments_have_had_own_variables() ? programs_mark() : 0;
}

static void finish_scrub(struct link *link)
{
	if (arguments_have_had_own_variables()) {
		arguments_erase_noted();
		programs_erase_message();
		link_erase(link);
		scrub_caches();
	}
	scrub.is_waiting = false;
	reply = (struct wire_header){ .type = WIRE_SCRUBBED, .task = scrub.request, .value = true };
	payload[0].iov_len = payload[1].iov_len = 0;
}

/* The freeze comes last, so that the parent's programs stand still as briefly as possible. */
static void freeze(uint32_t request)
{
	static struct wire_boot_id boot_id;
	static char names[WIRE_NAMES_MAX_BYTES];

	boot_id = identity_locate_boot_id();
	freezer_name_programs(names, sizeof(names));
	payload[0] = (struct iovec){ &boot_id, sizeof(boot_id) };
	payload[1] = (struct iovec){ names, strlen(names) };
	reply = (struct wire_header){ .type = WIRE_FROZEN,
				      .task = request,
				      .value = freezer_freeze() };
}

bool cloning_accept(const struct wire_frame *frame)
{
	if (frame->header.type == WIRE_SCRUB)
		begin_scrub(frame->header.task);
	else if (frame->header.type == WIRE_LIST_FREE)
		list_free_pages(frame->header.task, 0);
	else if (frame->header.type == WIRE_FREEZE)
		freeze(frame->header.task);
	else if (frame->header.type == WIRE_THAW)
		freezer_thaw();
	else
		return false;
	return true;
}

void cloning_pump(struct link *link)
{
	if (scrub.is_waiting && programs_have_passed(scrub.mark))
		finish_scrub(link);
	while (reply.type && link_send(link, reply, payload, 2)) {
		if (reply.type == WIRE_FREE_PAGES)
			list_free_pages(reply.task, reply.offset + SCRUB_BITMAP_BYTES);
		else
			reply.type = 0;
	}
}

void cloning_drop_replies(void)
{
	scrub.is_waiting = false;
	reply.type = 0;
}
