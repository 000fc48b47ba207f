#include "incoming.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "clock.h"
#include "decoded.h"
#include "free_space.h"
#include "handlers.h"

#define ROOM_CHECK_MS 10 /* The decoder leaves free space too, unless it has been taken over. */

int incoming_wait(struct incoming *incoming, uint64_t expected, struct error *err)
{
	struct jail *jail = &incoming->decoder;
	struct decoder_message message;

	for (;;) {
		enum jail_event event =
			jail_wait(jail, clock_after_ms(ROOM_CHECK_MS), -1, &message, err);

		if (event == JAIL_MESSAGE)
			return decoded_take(&incoming->checkpoint, &message, incoming->shared,
					    expected, err);
		if (event < 0) {
			bool is_invalid =
				event == JAIL_FAILED && jail->failure_code == VMM_ERROR_INVALID;

			err->code = is_invalid ? VMM_ERROR_INVALID : VMM_ERROR_HOST;
			return -1;
		}
		if (event == JAIL_NOTHING && free_space_check(incoming->directory, 0, err) < 0)
			return -1;
	}
}

static int start_decoder(struct incoming *incoming, int stream, int log, struct error *err)
{
	static const struct jail_program decoder = { "vmm-decode", "the decoder",
						     .max_message_bytes =
							     sizeof(struct decoder_message) };
	const struct decoder_config config = { log < 0 ? 0 : LINK_TIMEOUT_MS };
	int shared = incoming->shared = memfd_create("decoded", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (shared < 0 || ftruncate(shared, CHUNKS_DATA_BYTES + CHUNKS_MAX_TASKS_BYTES) < 0 ||
	    fcntl(shared, F_ADD_SEALS, F_SEAL_GROW) < 0)
		return fail_errno(err, "cannot make a file in memory");
	if (draft_create(&incoming->disk, incoming->directory, err) < 0 ||
	    draft_create(&incoming->memory, incoming->directory, err) < 0 ||
	    jail_start(&incoming->decoder, &decoder, err) < 0)
		return -1;
	const int fds[] = { stream, shared, incoming->disk.layer.fd, incoming->memory.layer.fd,
			    log };
	return jail_configure(&incoming->decoder, false, &config, sizeof(config), fds,
			      ARRAY_LEN(fds), err);
}

static int prepare_layer(struct draft *draft, struct backing backing, bool is_wanted,
			 struct decoder_layer *layer, struct error *err)
{
	if (is_wanted && draft_format(draft, &backing, true, err) < 0)
		return -1;
	*layer = (struct decoder_layer){ draft->layer.data_offset, draft->size };
	if (!is_wanted) {
		draft_close(draft);
		unlinkat(backing.directory, draft->link.file, 0);
	}
	return 0;
}

int incoming_begin(struct incoming *incoming, int stream, int directory, int log,
		   const char *rootfs, struct error *err)
{
	struct checkpoint *checkpoint = &incoming->checkpoint;
	struct record *record = &checkpoint->record;
	struct decoder_layers layers;

	incoming->directory = directory;
	if (start_decoder(incoming, stream, log, err) < 0 ||
	    incoming_wait(incoming, BIT(DECODER_MANIFEST), err) < 0 ||
	    bases_move_root(checkpoint, rootfs, err) < 0 ||
	    bases_accept(&incoming->bases, checkpoint, err) < 0)
		return -1;
	checkpoint->digests = NULL;
	checkpoint->stamps = bases_stamp(&incoming->bases, err);
	const char *root_digest = incoming->bases.items[0].digest;
	record->rootfs_digest = root_digest[0] ? root_digest : NULL;
	if (!checkpoint->stamps ||
	    prepare_layer(&incoming->disk, bases_disk(&incoming->bases, checkpoint, directory),
			  !record->config.read_only, &layers.disk, err) < 0 ||
	    prepare_layer(&incoming->memory, bases_memory(checkpoint, directory),
			  !checkpoint->disk_only, &layers.memory, err) < 0)
		return -1;
	jail_send(&incoming->decoder, &layers, sizeof(layers), NULL, 0);
	return 0;
}

static int seal(struct draft *draft, int parent, const char **chain, char text[CHAIN_TEXT_BYTES],
		struct error *err)
{
	if (draft->layer.fd < 0)
		return 0;
	if (layer_load(&draft->layer, parent, err) < 0 || draft_seal(draft, err) < 0)
		return -1;
	*chain = chain_format(&(struct chain){ 1, { draft->link } }, text);
	return 0;
}

int incoming_seal(struct incoming *incoming, struct error *err)
{
	static char disk[CHAIN_TEXT_BYTES], memory[CHAIN_TEXT_BYTES];
	struct record *record = &incoming->checkpoint.record;

	jail_end(&incoming->decoder);
	return seal(&incoming->disk, incoming->bases.items[0].fd, &record->frozen, disk, err) < 0
		       ? -1
		       : seal(&incoming->memory, -1, &record->memory, memory, err);
}
