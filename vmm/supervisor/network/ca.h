/*
 * A sandbox with secrets has a certificate authority of its own. A jailed proxy is started only to
 * make it, so the supervisor does not link OpenSSL.
 */
#pragma once

#include "gateway.h"

struct authority {
	struct jail maker;
	int file; /* The maker writes to it. It is -1 unless one runs. */
	uint64_t deadline_ns;

	/* The result, until it is taken. */
	char *pem;
	struct error failure;
};

void authority_init(struct authority *authority);

/*
 * Returns 1 with its key and certificate as *PEM, which is to be freed. Returns 0 while they are
 * being made, which the first call begins, and -1 if that has failed.
 */
int authority_take(struct authority *authority, bool strict, char **pem, struct error *err);

void authority_watch(struct authority *authority, struct pollset *set);
void authority_pump(struct authority *authority);

/* Ends the maker, if one runs. */
void authority_cancel(struct authority *authority);

static inline bool authority_is_being_made(const struct authority *authority)
{
	return authority->file >= 0;
}
