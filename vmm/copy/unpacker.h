/* The jailed process that unpacks what a guest sends. It may make files in one directory. */
#pragma once

#include "jail.h"
#include "parcel.h"

#define UNPACKER_TOP "top" /* the name that the parcel's top entry gets there */

/* Comes with the parcel's stream and the directory. */
struct unpacker_order {
	struct jail_ticket ticket;
	bool strict;
	uint64_t limit_bytes;
	char source[512]; /* for errors */
};

/* The first brings the seccomp listener, and has no verdict unless the jail has failed. */
struct unpacker_report {
	enum {
		UNPACKER_JAILED,
		UNPACKER_DONE,
		UNPACKER_FAILED,
		UNPACKER_REFUSED,   /* the parcel is malformed */
		UNPACKER_CUT_SHORT, /* the other end of the stream knows why */
		UNPACKER_TOO_LARGE,
		UNPACKER_CAUGHT, /* at a forbidden call */
	} verdict;
	struct parcel_tally tally;
	struct error err;
};

/*
 * Runs one to its end, or until the deadline, or until CANCEL is readable. Whatever comes of it,
 * the process is gone when this returns.
 */
void unpacker_run(struct unpacker_order *order, int stream, int directory, int cancel,
		  uint64_t deadline_ns, struct unpacker_report *report);

/* For the unpacker itself. It sends the first report. */
int unpacker_enter_jail(struct unpacker_order *order, int directory, struct error *err);
