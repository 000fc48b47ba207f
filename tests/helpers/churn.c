/*
 * churn MIB PAUSE_US FILE: rewrites pages of memory and blocks of FILE at random, and checks what
 * each held, and that time never goes back. It prints a count of its rounds. On SIGUSR1 it checks
 * all, and exits 0.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "pages.h"

#define WORDS (PAGE_BYTES / sizeof(uint64_t))
#define BLOCKS 256
#define PAGES_PER_ROUND 64

static volatile sig_atomic_t is_over;

static void hear(int number)
{
	is_over = number;
}

static _Noreturn void give_up(const char *what, uint64_t index)
{
	fprintf(stderr, "wrong %s %lu\n", what, index);
	exit(EXIT_FAILURE);
}

static void require(bool holds, const char *what, uint64_t index)
{
	if (!holds)
		give_up(what, index);
}

/* Every fourth version is zeros, which are saved in another way. */
static uint64_t pattern(uint64_t index, uint64_t version, uint64_t word)
{
	return version % 4 ? index << 40 ^ version << 12 ^ word : 0;
}

static void renew(uint64_t *page, uint64_t index, uint64_t *version, const char *what)
{
	for (uint64_t word = 0; word < WORDS; word++) {
		require(page[word] == pattern(index, *version, word), what, index);
		page[word] = pattern(index, *version + 1, word);
	}
	++*version;
}

static void renew_block(int fd, uint64_t index)
{
	static _Alignas(PAGE_BYTES) uint64_t block[WORDS];
	static uint64_t versions[BLOCKS];
	off_t at = (off_t)(index * PAGE_BYTES);

	require(pread(fd, block, PAGE_BYTES, at) == PAGE_BYTES, "read of block", index);
	renew(block, index, &versions[index], "block");
	require(pwrite(fd, block, PAGE_BYTES, at) == PAGE_BYTES, "write of block", index);
}

int main(int argc, char **argv)
{
	struct error err;

	require(argc == 4, "count of arguments", (uint64_t)argc);
	uint64_t count = strtoul(argv[1], NULL, 10) * MIB / PAGE_BYTES, before_ns = 0;
	uint64_t *versions = pages_reserve(count * sizeof(*versions), &err);
	uint64_t(*pages)[WORDS] = pages_reserve(count * PAGE_BYTES, &err);
	int fd = open(argv[3], O_RDWR | O_CREAT | O_TRUNC | O_DIRECT, 0600);

	if (!count || !versions || !pages || ftruncate(fd, (off_t)BLOCKS * PAGE_BYTES) < 0)
		give_up("set-up", 0);
	signal(SIGUSR1, hear);
	for (uint64_t round = 0; !is_over; round++) {
		for (int i = 0; i < PAGES_PER_ROUND; i++) {
			uint64_t index = (uint64_t)random() % count;

			renew(pages[index], index, &versions[index], "page");
		}
		renew_block(fd, (uint64_t)random() % BLOCKS);
		uint64_t now_ns = clock_now_ns();
		require(now_ns >= before_ns, "time in round", round);
		before_ns = now_ns;
		dprintf(STDOUT_FILENO, "%lu\n", round);
		usleep((useconds_t)strtoul(argv[2], NULL, 10));
	}
	for (uint64_t i = 0; i < count; i++)
		renew(pages[i], i, &versions[i], "page");
	for (uint64_t i = 0; i < BLOCKS; i++)
		renew_block(fd, i);
	return EXIT_SUCCESS;
}
