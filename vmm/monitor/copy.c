/*
 * Writes what has changed in the machine to a stream, as monitor_protocol.h says. The monitor never
 * writes a snapshot's files itself, so it cannot change one that another monitor reads.
 *
 * The guest may run meanwhile. A page's dirty bit is cleared before the page is read, so a page
 * that changes during the read is sent again in the next copy.
 */
#include "bitmap.h"
#include "fd.h"
#include "machine.h"

#define MAX_PIECES 64 /* in one write */
#define TURN_PAGES (MONITOR_MAX_PIECE_BYTES / PAGE_BYTES)

struct copy {
	struct machine *machine;
	uint32_t flags;
	/* The next request may arrive before the last write of this copy has completed. */
	uint32_t next_flags;
	int next_stream;

	uint64_t page_count, next_page, next_map_block;
	uint8_t *wanted, *root_changes;
	size_t state_bytes;
	bool has_ended;

	struct io_op op;
	struct scatter batch;
	size_t written;
	unsigned piece_count;
	struct monitor_piece pieces[MAX_PIECES];
	struct iovec iov[2 * MAX_PIECES], rest[2 * MAX_PIECES];
	_Alignas(uint64_t) uint8_t map_block[LAYER_BLOCK];
	uint8_t state[MONITOR_MAX_PIECE_BYTES];
};

/* DATA may be NULL. */
static void add_piece(struct copy *copy, struct monitor_piece piece, void *data)
{
	copy->pieces[copy->piece_count] = piece;
	copy->iov[copy->batch.count++] =
		(struct iovec){ &copy->pieces[copy->piece_count++], sizeof(piece) };
	copy->iov[copy->batch.count++] = (struct iovec){ data, data ? piece.size : 0 };
	copy->batch.size += sizeof(piece) + (data ? piece.size : 0);
}

static void add_pages(struct copy *copy)
{
	uint8_t(*pages)[PAGE_BYTES] = (void *)copy->machine->memory.regions[0].host;

	for (uint64_t budget = TURN_PAGES; budget && copy->piece_count < MAX_PIECES;) {
		uint64_t first = bitmap_find(copy->wanted, copy->next_page, copy->page_count, true);
		uint64_t limit = MIN(first + budget, copy->page_count), end = first + 1;

		copy->next_page = first;
		if (first == copy->page_count)
			return;
		bool is_zero = page_is_zero(pages[first]);
		while (end < limit && bit_test(copy->wanted, end) &&
		       page_is_zero(pages[end]) == is_zero)
			end++;
		add_piece(copy,
			  (struct monitor_piece){ is_zero ? MONITOR_ZERO_PAGES : MONITOR_PAGES,
						  (uint32_t)((end - first) * PAGE_BYTES),
						  first * PAGE_BYTES },
			  is_zero ? NULL : pages[first]);
		budget -= end - first;
		copy->next_page = end;
	}
}

static void add_map_block(struct copy *copy)
{
	const struct layer *root = &machine_disk(copy->machine, 0)->layer;
	uint64_t at = copy->next_map_block * LAYER_BLOCK;

	while (at < layer_map_bytes(root) && page_is_zero(root->changed + at))
		at += LAYER_BLOCK;
	if (at == layer_map_bytes(root))
		return;
	bitmap_move(memset(copy->map_block, 0, LAYER_BLOCK), root->changed + at, LAYER_BLOCK);
	add_piece(copy, (struct monitor_piece){ MONITOR_ROOT_MAP, LAYER_BLOCK, at },
		  copy->map_block);
	copy->next_map_block = at / LAYER_BLOCK + 1;
}

static void fill_batch(struct copy *copy)
{
	copy->batch = (struct scatter){ .pieces = copy->iov };
	copy->piece_count = 0;
	copy->written = 0;
	add_pages(copy);
	if (!copy->piece_count && copy->flags & MONITOR_WITH_ROOT)
		add_map_block(copy);
	copy->has_ended = !copy->piece_count;
	if (copy->has_ended)
		add_piece(copy,
			  (struct monitor_piece){ MONITOR_END, (uint32_t)copy->state_bytes, 0 },
			  copy->state);
}

static void write_on(struct copy *copy)
{
	if (copy->written == copy->batch.size)
		fill_batch(copy);
	copy->op.iov_count =
		scatter_slice(&copy->batch, copy->written, copy->batch.size, copy->rest);
	io_submit(copy->machine->host.io, &copy->op);
}

static void written(struct io_op *op, int result)
{
	struct copy *copy = CONTAINER_OF(op, struct copy, op);

	copy->written += (size_t)MAX(result, 0);
	if (result > 0 && !(copy->has_ended && copy->written == copy->batch.size)) {
		write_on(copy);
		return;
	}
	fd_close(&op->fd);
	if (copy->next_stream >= 0)
		copy_begin(copy->machine, copy->next_flags, fd_take(&copy->next_stream));
}

static int save_state(struct copy *copy, struct error *err)
{
	struct state state = { .next = copy->state,
			       .end = copy->state + sizeof(copy->state),
			       .err = err };

	/* The registers of a vCPU that runs cannot be read, and the attempt would never return. */
	if (!pause_is_complete(copy->machine))
		return -1;
	machine_transfer(copy->machine, &state);
	copy->state_bytes = (size_t)(state.next - copy->state);
	return state.has_failed ? -1 : 0;
}

static int collect_changes(struct copy *copy, struct error *err)
{
	struct machine *machine = copy->machine;
	uint8_t *bits = copy->wanted;

	if (machine_log_writes(machine, err) < 0)
		return -1;
	for (uint32_t i = 0; i < ARRAY_LEN(machine->memory.regions); i++) {
		struct kvm_dirty_log log = { .slot = i, .dirty_bitmap = bits };

		if (machine->memory.regions[i].size &&
		    kvm_call(machine->vm, KVM_GET_DIRTY_LOG, &log, err) < 0)
			return -1;
		bits += machine->memory.regions[i].size / PAGE_BYTES / 8;
	}
	bitmap_move(copy->wanted, machine->dirty, copy->page_count / 8);
	if (copy->flags & MONITOR_ALL)
		memset(copy->wanted, UINT8_MAX, copy->page_count / 8);
	if (copy->flags & MONITOR_ALL && copy->flags & MONITOR_WITH_ROOT) {
		struct layer *root = &machine_disk(machine, 0)->layer;

		root->changed = copy->root_changes;
		pages_release(root->changed, layer_map_bytes(root));
		bitmap_add(root->changed, root->map, layer_map_bytes(root));
	}
	return 0;
}

void copy_begin(struct machine *machine, uint32_t flags, int stream)
{
	struct copy *copy = machine->copy;
	struct error err = { .text = "the machine is not paused" };

	if (copy->op.busy) {
		fd_close(&copy->next_stream);
		copy->next_stream = stream;
		copy->next_flags = flags;
		return;
	}
	copy->flags = flags;
	copy->op.fd = stream;
	copy->next_page = copy->next_map_block = copy->state_bytes = copy->written = 0;
	copy->batch = (struct scatter){ .pieces = copy->iov };
	copy->piece_count = 0;
	/* Reading the state may dirty guest memory, so it comes before the pages are collected. */
	copy->has_ended = (flags & MONITOR_WITH_STATE && save_state(copy, &err) < 0) ||
			  collect_changes(copy, &err) < 0;
	if (copy->has_ended)
		add_piece(copy,
			  (struct monitor_piece){ MONITOR_FAILURE, (uint32_t)strlen(err.text), 0 },
			  memcpy(copy->state, err.text, sizeof(err.text)));
	write_on(copy);
}

int copy_open(struct machine *machine, struct error *err)
{
	uint64_t page_count = machine->config->boot.memory_bytes / PAGE_BYTES;
	size_t map_bytes = layer_map_bytes(&machine_disk(machine, 0)->layer);
	uint8_t *bitmaps = pages_reserve(map_bytes + page_count / 8, err);
	struct copy *copy = machine->copy = bitmaps ? pages_reserve(sizeof(*copy), err) : NULL;

	if (!copy)
		return -1;
	copy->machine = machine;
	copy->next_stream = -1;
	copy->page_count = page_count;
	copy->root_changes = bitmaps;
	copy->wanted = bitmaps + map_bytes;
	copy->op =
		(struct io_op){ IO_WRITE, .iov = copy->rest, .offset = IO_STREAM, .done = written };
	return 0;
}
