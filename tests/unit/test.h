/* Each test runs in a process of its own, so it need free nothing. */
#pragma once

#include <check.h>
#include <string.h>

#undef fail /* Check's, which it has deprecated */
#include "error.h"

/* Runs the body that follows COUNT times, with `round` counting up from 0. */
#define TEST_EACH(name, count)                                         \
	static void name##_body(int round);                            \
	START_TEST(name)                                               \
	{                                                              \
		test_seed((uint64_t)_i);                               \
		name##_body(_i);                                       \
	}                                                              \
	END_TEST                                                       \
	__attribute__((constructor)) static void name##_register(void) \
	{                                                              \
		test_register(__FILE__, name, (int)(count));           \
	}                                                              \
	static void name##_body(int round __attribute__((unused)))

#define TEST(name) TEST_EACH(name, 1)

/* Unlike Check's own, these cost nothing when they hold, so they suit long loops. */
#define REQUIRE(condition) test_require(condition, #condition, __FILE__, __LINE__)
#define SUCCEEDS(call) test_require((call) >= 0, #call, __FILE__, __LINE__)
#define FAILS_WITH(call, words) (REQUIRE((call) < 0), CONTAINS(problem.text, words))
#define CONTAINS(text, words) test_contains(text, words, __FILE__, __LINE__)

extern struct error problem;

void test_register(const char *path, const TTest *test, int count);
_Noreturn void test_fail(const char *what, const char *file, int line);
void test_contains(const char *text, const char *words, const char *file, int line);

static inline void test_require(bool holds, const char *what, const char *file, int line)
{
	if (!holds)
		test_fail(what, file, line);
}

/* The same numbers on every run. */
void test_seed(uint64_t seed);
uint64_t random_below(uint64_t limit);
void random_fill(void *data, size_t size);

/* A file with no name that holds these bytes. */
int file_holding(const void *data, size_t size);

/* Makes an empty directory, which is removed when the test ends, and enters it. */
void enter_scratch_directory(void);

void write_file(const char *path, const char *text);

/* Unix sockets that do not block. */
void make_sockets(int type, int ends[2]);
