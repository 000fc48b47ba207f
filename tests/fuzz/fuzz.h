/* A fuzzer is one fuzz_one(), linked with here.c or with apart.c. */
#pragma once

#include <string.h>
#include <sys/uio.h>

#include "error.h"

/* What has not been taken yet. Past its end, an input reads as zeros. */
struct input {
	const uint8_t *next;
	size_t left;
};

void fuzz_one(struct input *);

/* Optional, and run once. */
void fuzz_prepare(void) __attribute__((weak));

#define HOLDS(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
#define WORKS(call) HOLDS((call) >= 0)

extern struct error problem;

_Noreturn void fuzz_fail(const char *what, const char *file, int line);

/* Little-endian. */
uint64_t take(struct input *input, size_t bytes);

/* From as few bytes as LIMIT needs. */
uint64_t take_below(struct input *input, uint64_t limit);

/* Mostly small, but at times near a power of two or anything at all. */
uint64_t take_number(struct input *input);

/* Such a number with either sign, by which to bend one that wraps around. */
uint32_t take_error(struct input *input);

/* A size in one byte, or else 255 and two more; and then that many bytes. */
struct iovec take_piece(struct input *input);
struct iovec take_rest(struct input *input);

void take_into(struct input *input, void *data, size_t size);

/* To be freed. ASan sees an access just past the first, and the second has a NUL added. */
void *copy_exactly(struct iovec bytes);
char *copy_as_text(struct iovec bytes);

/* In memory, and at its start. */
int file_holding(struct iovec bytes);

/* Unix sockets that do not block. */
void make_sockets(int type, int ends[2]);

/* Reads and forgets all that is waiting. */
void drain(int fd);

/* An empty directory, in place of the one before. */
int renew_scratch(void);

/* The next three are in program.c, for the fuzzers of a program that is otherwise jailed. */

int program_main(void);

/* Gives the program its first message, and returns the parent's end of the control socket. */
int program_order(const void *message, size_t size, const int *fds, size_t fd_count);

/* From now on, nobody hears what the program says. */
void program_deafen(void);
