#include "cloning_io.h"

#include <unistd.h>

#include "fd.h"
#include "notify.h"

void cloning_io_ask(struct cloning_io *cloning, uint32_t number, struct session_cloning request,
		    int free_pages)
{
	fd_close(&cloning->free_pages);
	*cloning = (struct cloning_io){ cloning->is_supported,
					{ .type = request.type, .task = number },
					.free_pages = free_pages,
					request.bitmap_bytes };
}

void cloning_io_accept_greeting(struct cloning_io *cloning, const struct wire_header *hello)
{
	cloning->is_supported = hello->offset & WIRE_PREPARES_CLONES;
	cloning->is_sent = cloning->is_answered;
}

void cloning_io_accept(struct cloning_io *cloning, uint32_t guest, const struct wire_frame *frame)
{
	const struct wire_header *header = &frame->header;
	struct session_cloning_done done = { header->task, .has_succeeded = header->value != 0 };
	const size_t id_size = sizeof(done.boot_id);

	if (cloning->is_answered || header->task != cloning->request.task)
		return;
	if (header->type == WIRE_FREE_PAGES) {
		if (header->offset < cloning->bitmap_bytes)
			(void)!pwrite(cloning->free_pages, frame->payload,
				      MIN(header->size, cloning->bitmap_bytes - header->offset),
				      (off_t)header->offset);
		return;
	}
	if (cloning->request.type == WIRE_FREEZE && header->size >= id_size) {
		memcpy(&done.boot_id, frame->payload, id_size);
		memcpy(done.programs, frame->payload + id_size,
		       MIN(header->size - id_size, sizeof(done.programs) - 1));
	}
	cloning->is_answered = true;
	notify(SESSION_CLONING_DONE, guest, &done, sizeof(done));
}

void cloning_io_flush(struct cloning_io *cloning, struct link *link)
{
	if (cloning->is_supported && cloning->request.type && !cloning->is_sent)
		cloning->is_sent = link_send_header(link, cloning->request);
}
