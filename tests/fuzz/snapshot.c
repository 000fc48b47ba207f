/* An exported snapshot or a migration, as it arrives. What is taken in must then read back. */
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"
#include "fuzz.h"
#include "intake.h"
#include "stack.h"

#define BASE_BYTES (16 * KIB)

static int base;

long __wrap_syscall(long number, ...);
int __wrap_fsync(int fd);

/* Every path in a manifest leads to the one base, and so to nothing else on this machine. */
long __wrap_syscall(long number, ...)
{
	HOLDS(number == SYS_openat2);
	return dup(base);
}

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

static void read_back(struct draft *draft, struct medium medium)
{
	if (draft->layer.fd < 0)
		return;
	WORKS(draft_seal(draft, &problem));
	WORKS(stack_verify(&medium, &(struct chain){ 1, { draft->link } }, &problem));
}

void fuzz_one(struct input *input)
{
	static struct intake intake = { .title = "the stream" };
	static struct checkpoint loaded;
	uint64_t choices = take(input, 1);
	int directory = renew_scratch(), result;

	intake.log = choices & 1 ? fd_holding("", 0) : -1;
	intake.chunks.fd = choices & 2 ? file_holding(take_rest(input)) : frame(input);
	if (intake_begin(&intake, directory, NULL, &problem) < 0)
		return;
	while ((result = intake_go_on(&intake, &problem)) > 0)
		continue;
	if (result < 0)
		return;
	read_back(&intake.disk, bases_disk(&intake.bases, &intake.checkpoint, directory));
	read_back(&intake.memory, bases_memory(&intake.checkpoint, directory));
	WORKS(checkpoint_save(directory, &intake.checkpoint, false, &problem));
	WORKS(checkpoint_load(directory, &loaded, true, &problem));
}
