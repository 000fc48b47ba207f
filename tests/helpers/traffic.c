/*
 * For the benchmark, the same on every side.
 *
 *   traffic serve            takes each connection's first byte as what to do
 *   traffic HOST SECONDS     prints Mbit/s up, Mbit/s down, and connections a second
 *   traffic HOST             holds 1,000 connections, and prints how many of them answer
 */
#include <arpa/inet.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clock.h"
#include "util.h"

#define PORT 5201
#define MANY 1000

enum work {
	WORK_UP = 1,
	WORK_DOWN,
	WORK_ANSWER,
	WORK_HOLD,
};

static char block[128 * KIB];
static struct sockaddr_in address = { .sin_family = AF_INET };

static int check(long result, const char *what)
{
	if (result >= 0)
		return (int)result;
	perror(what);
	exit(EXIT_FAILURE);
}

/* The client closes first, as most do. */
static _Noreturn void serve(void)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int));
	check(bind(listener, (struct sockaddr *)&address, sizeof(address)), "bind");
	check(listen(listener, SOMAXCONN), "listen");
	dprintf(STDOUT_FILENO, "listening\n");
	for (int last = -1;;) {
		int fd = check(accept(listener, NULL, NULL), "accept");
		char work = 0;

		if (read(fd, &work, 1) == 1 && work >= WORK_ANSWER)
			(void)!write(fd, &work, 1);
		while (work == WORK_UP && read(fd, block, sizeof(block)) > 0)
			continue;
		uint64_t end_ns = clock_after_ms(60 * MS_PER_S);
		while (work == WORK_DOWN && write(fd, block, sizeof(block)) > 0 &&
		       clock_now_ns() < end_ns)
			continue;
		if (work == WORK_HOLD)
			continue;
		close(last);
		last = work == WORK_ANSWER ? fd : close(fd) - 1;
	}
}

static int dial(char work)
{
	int fd = check(socket(AF_INET, SOCK_STREAM, 0), "socket");

	check(connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
	check(write(fd, &work, 1), "write");
	return fd;
}

static double step(int fd, char work)
{
	if (work != WORK_ANSWER)
		return 8e-6 * check(work == WORK_UP ? write(fd, block, sizeof(block))
						    : read(fd, block, sizeof(block)),
				    "the stream");
	fd = dial(work);
	check(read(fd, block, 1) - 1, "the answer");
	close(fd);
	return 1;
}

/* The first second is not counted, by which time every buffer is full. */
static void measure(char work, uint64_t seconds)
{
	int fd = work == WORK_ANSWER ? -1 : dial(work);
	double done = 0;

	for (uint64_t end_ns = clock_after_ms(MS_PER_S); clock_now_ns() < end_ns;)
		step(fd, work);
	uint64_t start_ns = clock_now_ns();
	while (clock_now_ns() < start_ns + seconds * NS_PER_S)
		done += step(fd, work);
	dprintf(STDOUT_FILENO, "figure %f\n",
		done * NS_PER_S / (double)(clock_now_ns() - start_ns));
	if (work == WORK_UP && shutdown(fd, SHUT_WR) == 0)
		(void)!read(fd, block, 1);
	close(fd);
}

static void hold_many(void)
{
	static int fds[MANY];
	int answers = 0;

	FOR_EACH (fd, fds)
		*fd = dial(WORK_HOLD);
	FOR_EACH (fd, fds)
		answers += read(*fd, block, 1) == 1;
	printf("figure %d\n", answers);
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4 * KIB, 4 * KIB });
	address.sin_port = htons(PORT);
	if (argc == 2 && strcmp(argv[1], "serve") == 0)
		serve();
	if (argc < 2 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1)
		return EXIT_FAILURE;
	if (argc == 2)
		hold_many();
	for (char work = WORK_UP; argc > 2 && work <= WORK_ANSWER; work++)
		measure(work, strtoul(argv[2], NULL, 10));
	return EXIT_SUCCESS;
}
