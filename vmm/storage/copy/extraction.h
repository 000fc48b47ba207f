/*
 * Brings an archive from a guest to its destination, in three steps. The jailed vmm-unpack creates
 * its entries in a staging directory. The jailed vmm-check has the unsafe ones removed. Only when
 * both have exited does merge.h move the rest into place, so neither ever holds the destination.
 */
#pragma once

#include "jail_parent.h"
#include "omissions.h"
#include "staging.h"
#include "staging_protocol.h"
#include "supervisor_protocol.h"

struct extraction {
	const struct archive_place *place;
	const char *source; /* What errors call the top. */
	bool is_verbatim;   /* Links and Git's control files come out unchecked. */
	bool is_strict;	    /* As in jail_configure(). */
	uint64_t limit_bytes;
	struct omissions omissions;

	/* The rest starts as zero. */
	struct staging staging;
	struct jail checker;
	/* This is set if one of the two has made a forbidden system call. */
	enum copy_cause violation;
};

/* Adds normalized PATTERNS to those that the unpacker leaves out. */
int extraction_exclude(struct unpacker_config *config, const char *const *patterns,
		       struct error *err);

/* End it even if this fails. */
int extraction_begin(struct extraction *extraction, struct error *err);

/*
 * Unpacks STREAM, in place of anything that was unpacked before. This step and the next are given
 * up if the helper's caller hangs up.
 */
void extraction_unpack(struct extraction *extraction, struct unpacker_config *config, int stream,
		       uint64_t deadline_ns, struct unpack_result *result);

/* If LOGGED_SOURCE is NULL, no file is hashed, and LIST_FILE may be NULL. */
int extraction_check(struct extraction *extraction, const char *logged_source,
		     void (*list_file)(const struct inventory_file *file),
		     struct inventory_summary *summary, struct error *err);

void extraction_end(struct extraction *extraction);
