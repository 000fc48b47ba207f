/*
 * An exported snapshot or a migration in the decoder, and then what the decoder and the monitor
 * send, in the two files that read that outside the jails.
 */
#include <unistd.h>

#include "decoded.h"
#include "decoder.h"
#include "fd.h"
#include "fuzz.h"
#include "layers.h"
#include "monitor_copy.h"

#define BASE_BYTES (16 * KIB)

static int base;

int __wrap_fsync(int fd);

int __wrap_fsync(int fd)
{
	(void)fd;
	return 0;
}

void fuzz_prepare(void)
{
	static char bytes[BASE_BYTES];

	base = file_holding((struct iovec){ bytes, sizeof(bytes) });
	setenv("VMM_HOME", "/nonexistent", true);
}

/* No mutation would otherwise get past the checksums. */
static int frame(struct input *input)
{
	static const uint8_t blocks[4 * LAYER_BLOCK] = { 1, [2 * LAYER_BLOCK] = 1 };
	struct chunks chunks = { .fd = fd_holding("", 0) };

	while (input->left) {
		enum chunk_kind kind = (enum chunk_kind)take_below(input, CHUNK_ERROR + 1);
		struct iovec data = { (void *)blocks, 0 };
		uint64_t offset = 0;

		if (kind >= CHUNK_MEMORY && kind <= CHUNK_DISK_ZEROS) {
			offset = take_number(input) * (LAYER_BLOCK / 2);
			data.iov_len = take_below(input, 9) * (LAYER_BLOCK / 2);
		} else {
			data = take_piece(input);
		}
		WORKS(chunks_write(&chunks, kind, offset, data.iov_base, data.iov_len, &problem));
	}
	WORKS(lseek(chunks.fd, 0, SEEK_SET));
	return chunks.fd;
}

static void read_back(struct draft *draft, struct backing backing)
{
	WORKS(layer_load(&draft->layer, backing.parent, &problem));
	WORKS(draft_seal(draft, &problem));
	WORKS(layers_verify(&backing, &(struct chain){ 1, { draft->link } }, &problem));
}

static void save_and_load(int directory, const struct checkpoint *checkpoint)
{
	static struct checkpoint loaded;

	WORKS(checkpoint_save(directory, checkpoint, false, &problem));
	WORKS(checkpoint_load(directory, &loaded, true, &problem));
}

/* What is taken in must read back. */
static void decode(int stream, bool is_migration)
{
	static struct decoder decoder = { .title = "the stream" };
	static struct checkpoint checkpoint;
	static struct draft disk, memory;
	int directory = renew_scratch();
	struct decoder_message message;

	decoder.chunks.fd = stream;
	decoder.shared = fd_holding("", 0);
	decoder.log = is_migration ? fd_holding("", 0) : -1;
	if (decoder_read_manifest(&decoder, &message, &problem) < 0 ||
	    decoded_take(&checkpoint, &message, decoder.shared, UINT64_MAX, &problem) < 0)
		return;
	const struct backing of_disk = {
		directory, base, align_up(MAX(checkpoint.disk_bytes, BASE_BYTES), LAYER_BLOCK)
	};
	const struct backing of_memory = { directory, -1, checkpoint.memory_bytes };
	WORKS(draft_open(&disk, &of_disk, true, &problem));
	WORKS(draft_open(&memory, &of_memory, true, &problem));
	decoder.disk_fd = disk.layer.fd;
	decoder.memory_fd = memory.layer.fd;
	const struct decoder_layers layers = { { disk.layer.data_offset, disk.size },
					       { memory.layer.data_offset, memory.size } };
	WORKS(decoder_attach_layers(&decoder, &layers, &problem));
	do
		if (decoder_read_data(&decoder, &message, &problem) < 0)
			return;
	while (message.kind == DECODER_PROCEED);
	WORKS(decoded_take(&checkpoint, &message, decoder.shared, UINT64_MAX, &problem));
	read_back(&disk, of_disk);
	read_back(&memory, of_memory);
	save_and_load(directory, &checkpoint);
}

static void play_decoder(struct input *input)
{
	static struct checkpoint checkpoint;

	for (int kind = DECODER_MANIFEST; kind <= DECODER_STATE; kind++) {
		struct decoder_message message;

		take_into(input, &message, sizeof(message));
		if (decoded_take(&checkpoint, &message, file_holding(take_piece(input)), BIT(kind),
				 &problem) < 0)
			return;
	}
	HOLDS(!checkpoint.record.top && !checkpoint.record.frozen && !checkpoint.record.memory);
	save_and_load(renew_scratch(), &checkpoint);
}

static void play_monitor(struct input *input)
{
	static uint8_t bytes[MONITOR_MAX_PIECE_BYTES];
	const struct chunks stream = { .fd = file_holding(take_rest(input)) };
	struct monitor_copy copy = { &stream, .memory_bytes = 4 * MIB, .map_bytes = LAYER_BLOCK };
	struct monitor_piece piece;
	uint64_t total = 0;

	while (monitor_copy_read(&copy, &piece, bytes, &problem) == 0 &&
	       piece.kind != MONITOR_END) {
		HOLDS(piece.kind <= MONITOR_ROOT_MAP && piece.size && piece.size <= sizeof(bytes));
		HOLDS(range_fits(piece.offset, piece.size,
				 piece.kind == MONITOR_ROOT_MAP ? copy.map_bytes
								: copy.memory_bytes));
		total += piece.size;
		HOLDS(total <= copy.memory_bytes + copy.map_bytes);
	}
}

void fuzz_one(struct input *input)
{
	uint64_t choices = take(input, 1);

	if (choices & 4)
		play_decoder(input);
	else if (choices & 8)
		play_monitor(input);
	else
		decode(choices & 2 ? file_holding(take_rest(input)) : frame(input), choices & 1);
}
