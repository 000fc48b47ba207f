#include "test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "tree.h"

#define TIMEOUT_S 120

struct error problem;

static Suite *suite;
static uint64_t state;

/* One case for each file, so CK_RUN_CASE=test_blk.c runs just that. */
void test_register(const char *path, const TTest *test, int count)
{
	static const char *last_path = "";
	static TCase *group;

	if (!suite)
		suite = suite_create("unit");
	if (strcmp(path, last_path) != 0) {
		group = tcase_create(basename(path));
		tcase_set_timeout(group, TIMEOUT_S);
		suite_add_tcase(suite, group);
		last_path = path;
	}
	tcase_add_loop_test(group, test, 0, count);
}

void test_fail(const char *what, const char *file, int line)
{
	ck_abort_msg("%s:%d: %s (last error: %s)", basename(file), line, what, problem.text);
	abort();
}

void test_contains(const char *text, const char *words, const char *file, int line)
{
	ck_assert_msg(strstr(text, words), "%s:%d: '%s' lacks '%s'", basename(file), line, text,
		      words);
}

void test_seed(uint64_t seed)
{
	state = seed;
}

uint64_t random_below(uint64_t limit)
{
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (state >> 24) % limit;
}

void random_fill(void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)data)[i] = (uint8_t)random_below(256);
}

int file_holding(const void *data, size_t size)
{
	FILE *file = tmpfile();

	REQUIRE(file);
	SUCCEEDS(fd_write_all(fileno(file), data, size));
	return fileno(file);
}

static char scratch[] = "/tmp/vmm-unit-XXXXXX";

static void remove_scratch(void)
{
	tree_remove(AT_FDCWD, scratch);
}

void enter_scratch_directory(void)
{
	REQUIRE(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
}

void write_file(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	SUCCEEDS(fd_write_all(fd, text, strlen(text)));
}

void make_sockets(int type, int ends[2])
{
	SUCCEEDS(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends));
}

int main(void)
{
	SRunner *runner = srunner_create(suite);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner), ran = srunner_ntests_run(runner);
	srunner_free(runner);
	return ran && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
