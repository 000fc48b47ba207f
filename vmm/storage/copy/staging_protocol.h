/*
 * The messages between the two jailed programs of a copy out of a guest and their parent.
 *
 * The unpacker parses the guest's archive, and may only create entries in the staging directory.
 * After it has exited, the checker decides which of them may come out, and may only read them.
 * Each asks the parent for all else, and gets a struct staging_reply for every request but the
 * last.
 *
 * No request has a path. The parent keeps a current directory, both in the staged tree and at the
 * destination, and a request names one entry of it. The current directory starts just above the top
 * of the copy, where every name means the top.
 */
#pragma once

#include "archive_stream.h"
#include "git_files.h"
#include "inventory.h"

#define STAGING_TOP "top" /* The name of the archive's top entry in the staging directory. */

/* The unpacker gets this with the archive's stream and the staging directory. */
struct unpacker_config {
	bool follows_link; /* A top entry that is a symbolic link is reported, not created. */
	bool is_plain;	   /* The guest has been asked to send no hard links. */
	uint64_t limit_bytes;
	char source[512]; /* What errors call the top. */
	size_t exclude_count;
	char exclude[32 * KIB]; /* Patterns, each with its NUL. */
};

/* The checker gets this with the staging directory. */
struct checker_config {
	bool is_verbatim;	 /* Links and Git's control files come out unchecked. */
	bool needs_directory;	 /* The top must be a directory. */
	char source[512];	 /* What errors call the top. */
	char logged_source[512]; /* What the log calls it. If this is empty, nothing is hashed. */
	uint64_t hole_budget_bytes; /* As in struct inventory. */
	char name[NAME_MAX + 1];    /* The top's name at the destination. */
	/* What the directory that will hold the top is to Git. See check/repository.h. */
	enum git_role role;
	bool would_adopt, has_sha256;
};

enum staging_request_kind {
	/* Only the unpacker may send these. */
	STAGING_SELECT,		/* Selects the staged regular file `name` for the next two. */
	STAGING_LINK,		/* Makes `name` a hard link to it. */
	STAGING_WRITE,		/* Writes `data` to it at the offset `number`. */
	STAGING_GET_HOLE_BYTES, /* Returns staging_hole_bytes(). */
	STAGING_UNPACKED,	/* Its last message, with `unpacked`. */

	/*
	 * Both may send these. ENTER makes `name` current, and gives its owner all rights to it
	 * until LEAVE. It returns 0 if the copy can be merged into a directory there, or else an
	 * errno.
	 */
	STAGING_ENTER,
	STAGING_LEAVE,
	STAGING_REMOVE,	      /* Removes the staged `name`. Returns 1 for an empty directory. */
	STAGING_ENTRY_FAILED, /* `text` says why, and `number` is an enum entry_failure. */

	/* Only the checker may send these. */
	STAGING_GET_MODE,	  /* Returns the mode of `name` at the destination, or 0. */
	STAGING_HOLDS_MORE,	  /* Whether the destination has an entry that is not replaced. */
	STAGING_HOLDS_ANY,	  /* Whether it has any entry. */
	STAGING_HAS_SHA256,	  /* Whether its Git config asks for SHA-256. */
	STAGING_WRITE_GIT_CONFIG, /* Stages a config. `number` has bits of enum git_format. */
	STAGING_WITHHELD,	  /* `text` names an entry that is unsafe. */
	STAGING_HASHED,		  /* Gives one `file` for the log. */
	STAGING_CHECKED,	  /* Its last message, with `summary`. */
};

enum git_format {
	GIT_FORMAT_SHA256 = 1,
	GIT_FORMAT_REFTABLE = 2,
};

enum entry_failure {
	ENTRY_UNWRITABLE,
	ENTRY_TOO_LARGE,
	ENTRY_CONFLICTS,
};

enum unpack_outcome {
	UNPACK_DONE,
	UNPACK_FOUND_LINK,  /* The text is its target. For all that follow, it is an error. */
	UNPACK_NEEDS_PLAIN, /* The destination's file system has no hard links. */
	UNPACK_REFUSED,	    /* The archive is malformed. */
	UNPACK_CUT_SHORT,   /* The other end of the stream knows why. */
	UNPACK_TOO_LARGE,
	UNPACK_FAILED,
};

struct unpack_result {
	uint32_t outcome;
	uint32_t is_tree; /* If a tree is cut short or too large, the files so far are whole. */
	struct archive_tally tally;
	char text[PATH_MAX];
};

/* It is sent only as far as it is filled. */
struct staging_request {
	uint32_t kind;
	uint64_t number;
	char name[NAME_MAX + 1];
	union {
		char text[sizeof(((struct error *)0)->text)];
		struct unpack_result unpacked;
		struct inventory_file file;
		struct inventory_summary summary;
		uint8_t data[64 * KIB];
	};
};

#define STAGING_HEADER_BYTES offsetof(struct staging_request, data)

struct staging_reply {
	int64_t result;	 /* What the request returns, or a negative errno. */
	uint64_t device; /* For STAGING_GET_MODE, the entry's file system. */
};
