/*
 * Linux keeps freed objects in its slabs, and freed pages in lists for each CPU, and lists neither
 * as free. No call empties those, so they are allocated again, which overwrites them. With
 * init_on_alloc, which a sandbox that can be saved boots with, nothing else carries old bytes over.
 */
#include "scrub.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <netinet/in.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"

#define STACK_BYTES (64 * KIB)
#define SPARE_PAGES 128 /* These cover the pages that are on their way to a list. */
/* This many of each size, since vsock frees up to 128 before it allocates any. */
#define SPARE_BUFFERS 160
#define SPARE_PROCESSES 32

static sigjmp_buf after_signal;

static void leave_handler(int number)
{
	siglongjmp(after_signal, number);
}

/* Vector registers hold pieces of strings. A handler starts with clear ones, and we keep those. */
static void clear_registers(void)
{
	signal(SIGURG, leave_handler);
	if (!sigsetjmp(after_signal, true))
		raise(SIGURG);
	signal(SIGURG, SIG_DFL);
}

static __attribute__((noinline)) void clear_stack(void)
{
	char below[STACK_BYTES];

	explicit_bzero(below, sizeof(below));
}

/* Counts the pages in the longest of the free lists that each CPU has for each zone. */
static size_t count_cached_pages(void)
{
	AUTO_FCLOSE FILE *zones = fopen("/proc/zoneinfo", "re");
	struct sysinfo system = { 0 };
	size_t most = 0;

	for (char line[128], *count; zones && fgets(line, sizeof(line), zones);)
		if ((count = strstr(line, " count:")))
			most = MAX(most, strtoul(count + strlen(" count:"), NULL, 10));
	sysinfo(&system);
	return MIN(most + SPARE_PAGES, system.freeram * system.mem_unit / PAGE_BYTES / 2);
}

/* A START passes through socket buffers, as do any audit messages with a program's arguments. */
static void reuse_socket_buffers(const void *zeros, size_t pages)
{
	static const size_t sizes[] = { 1, 500, 1500, 3000, 6000 }; /* one for each slab */
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	struct sockaddr_in own = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *address = (struct sockaddr *)&own;

	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ GIB }, sizeof(int)) < 0 ||
	    bind(fd, address, sizeof(own)) < 0 ||
	    getsockname(fd, address, &(socklen_t){ sizeof(own) }) < 0 ||
	    connect(fd, address, sizeof(own)) < 0)
		return;
	FOR_EACH (size, sizes)
		for (size_t i = SPARE_BUFFERS + (*size > PAGE_BYTES ? pages / 2 : 0); i; i--)
			send(fd, zeros, *size, 0);
}

/* A task's structure has the registers that it last had. A zombie keeps its own until we exit. */
static void reuse_task_structures(void)
{
	for (int i = 0; i < SPARE_PROCESSES; i++)
		if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			_exit(EXIT_SUCCESS);
}

/* The kernel's own pages and those of programs come from different lists. */
static void reuse_pages(void *zeros, size_t size)
{
	int ends[2];

	if (pipe2(ends, O_NONBLOCK) == 0) {
		fcntl(ends[1], F_SETPIPE_SZ, size);
		(void)!write(ends[1], zeros, size);
		fd_close(&ends[0]);
		fd_close(&ends[1]);
	}
	explicit_bzero(zeros, size);
}

/* Huge pages have a list too. The kernel clears each one that it hands out. */
static void reuse_huge_pages(size_t size)
{
	struct error ignored;
	char *memory = pages_reserve(size + HUGE_PAGE_BYTES, &ignored);

	if (!memory)
		return;
	char *start = memory + (align_up((uintptr_t)memory, HUGE_PAGE_BYTES) - (uintptr_t)memory);
	size_t whole = align_down(size, HUGE_PAGE_BYTES);
	if (madvise(start, whole, MADV_HUGEPAGE) == 0)
		madvise(start, whole, MADV_POPULATE_WRITE);
	munmap(memory, size + HUGE_PAGE_BYTES);
}

static void reuse_caches_of_each_cpu(void)
{
	struct error ignored;

	for (unsigned cpu = 0; cpu < (unsigned)get_nprocs_conf(); cpu++) {
		cpu_set_t only;

		CPU_ZERO(&only);
		CPU_SET(cpu, &only);
		size_t pages = MAX(count_cached_pages(), 2);
		void *zeros = sched_setaffinity(0, sizeof(only), &only) < 0
				      ? NULL
				      : pages_reserve(pages * PAGE_BYTES, &ignored);
		if (!zeros)
			continue;
		reuse_huge_pages(pages * PAGE_BYTES);
		reuse_task_structures();
		reuse_socket_buffers(zeros, pages);
		reuse_pages(zeros, pages * PAGE_BYTES);
		munmap(zeros, pages * PAGE_BYTES);
	}
}

void scrub_caches(void)
{
	clear_registers();
	clear_stack();
	pid_t pid = fork();
	if (pid == 0) {
		reuse_caches_of_each_cpu();
		_exit(EXIT_SUCCESS);
	}
	if (pid > 0)
		waitpid(pid, NULL, 0);
}

/*
 * The kernel reads these flags without a lock, and in a race may call a page free that is not. That
 * would corrupt a clone, so two readings must agree.
 */
ssize_t scrub_find_free_pages(uint64_t offset, uint8_t bitmap[SCRUB_BITMAP_BYTES])
{
	const size_t size = sizeof(uint64_t) * 8 * SCRUB_BITMAP_BYTES;
	AUTO_CLOSE int fd = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
	AUTO_FREE uint64_t *first = malloc(size), *second = malloc(size);
	ssize_t count =
		first && second ? fd_read_at(fd, first, size, 8 * offset * sizeof(*first)) : -1;

	if (count < 0 || fd_read_at(fd, second, size, 8 * offset * sizeof(*first)) != count)
		return -1;
	memset(bitmap, 0, SCRUB_BITMAP_BYTES);
	for (size_t page = 0; page < (size_t)count / sizeof(*first); page++)
		if (first[page] & second[page] & BIT(KPF_BUDDY))
			bit_set(bitmap, page);
	return count / (ssize_t)sizeof(*first);
}
