#include "fuzz.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "jail.h"
#include "tree.h"

#define SCRATCH "scratch"

struct error problem;

int LLVMFuzzerInitialize(int *argc, char ***argv);

int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
	(void)argc;
	(void)argv;
	signal(SIGPIPE, SIG_IGN);
	/* So that nothing is on the number that a program's control socket will take. */
	WORKS(dup2(STDERR_FILENO, JAIL_CONTROL_FD));
	if (fuzz_prepare)
		fuzz_prepare();
	return 0;
}

void fuzz_fail(const char *what, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s does not hold (last error: %s)\n", basename(file), line, what,
		problem.text);
	abort();
}

static struct iovec take_bytes(struct input *input, size_t size)
{
	const struct iovec bytes = { (void *)input->next, MIN(size, input->left) };

	input->next += bytes.iov_len;
	input->left -= bytes.iov_len;
	return bytes;
}

void take_into(struct input *input, void *data, size_t size)
{
	struct iovec bytes = take_bytes(input, size);

	memcpy(memset(data, 0, size), bytes.iov_base, bytes.iov_len);
}

uint64_t take(struct input *input, size_t bytes)
{
	uint64_t number = 0;

	take_into(input, &number, bytes);
	return number;
}

uint64_t take_below(struct input *input, uint64_t limit)
{
	return take(input, limit <= BIT(8) ? 1 : limit <= BIT(16) ? 2 : 4) % limit;
}

uint64_t take_number(struct input *input)
{
	uint64_t first = take(input, 1);

	if (first < 191)
		return first;
	return first == UINT8_MAX ? take(input, 8) : BIT(first - 191) + take_below(input, 4) - 2;
}

uint32_t take_error(struct input *input)
{
	uint64_t number = take_number(input);

	return (uint32_t)(number % 2 ? -(number / 2) : number / 2);
}

struct iovec take_piece(struct input *input)
{
	size_t size = take(input, 1);

	return take_bytes(input, size == UINT8_MAX ? take(input, 2) : size);
}

struct iovec take_rest(struct input *input)
{
	return take_bytes(input, input->left);
}

void *copy_exactly(struct iovec bytes)
{
	return memcpy(malloc(bytes.iov_len), bytes.iov_base, bytes.iov_len);
}

char *copy_as_text(struct iovec bytes)
{
	return strndup(bytes.iov_base, bytes.iov_len);
}

int file_holding(struct iovec bytes)
{
	int fd = fd_holding(bytes.iov_base, bytes.iov_len);

	WORKS(lseek(fd, 0, SEEK_SET));
	return fd;
}

void make_sockets(int type, int ends[2])
{
	WORKS(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends));
}

void drain(int fd)
{
	static char bytes[128 * KIB];

	while (fd >= 0 && read(fd, bytes, sizeof(bytes)) > 0)
		continue;
}

int renew_scratch(void)
{
	WORKS(tree_remove(AT_FDCWD, SCRATCH));
	WORKS(mkdir(SCRATCH, 0700));
	return tree_open(AT_FDCWD, SCRATCH);
}
