/* Starting a program that is not jailed. */
#include "test.h"

#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "program.h"

#define SHELL(script)                    \
	.arguments = (const char *[])    \
	{                                \
		"sh", "-c", script, NULL \
	}

TEST(a_program_gets_its_descriptors_even_if_their_numbers_cross_and_no_others)
{
	int input = file_holding("in\n", 3), output = fd_holding("", 0);
	char text[16] = "";

	SUCCEEDS(lseek(input, 0, SEEK_SET));
	SUCCEEDS(dup2(output, STDIN_FILENO));
	SUCCEEDS(dup2(input, STDOUT_FILENO));
	SUCCEEDS(dup2(input, 50));
	const struct program program = { SHELL("cat; test ! -e /proc/self/fd/50"),
					 .fds = { STDOUT_FILENO, STDIN_FILENO }, 2 };
	REQUIRE(program_run(&program, 0) == 0);
	REQUIRE(fd_read_at(output, text, sizeof(text) - 1, 0) == 3 && strcmp(text, "in\n") == 0);
}

TEST(a_program_ends_with_a_status_a_signal_or_a_timeout)
{
	signal(SIGPIPE, SIG_IGN);
	REQUIRE(program_run(&(struct program){ SHELL("exit 3") }, 0) == 3);
	REQUIRE(program_run(&(struct program){ SHELL("kill -PIPE $$") }, 0) == 128 + SIGPIPE);
	REQUIRE(program_run(&(struct program){ SHELL("exec sleep 600") }, 1) < 0 &&
		errno == ETIMEDOUT);
	REQUIRE(program_run(&(struct program){ SHELL(""), .path = "/missing" }, 0) < 0 &&
		errno == ENOENT);
}
