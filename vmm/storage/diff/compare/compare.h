/*
 * vmm-compare walks two file systems side by side. The layers say which blocks may differ, so a
 * file whose inode and data lie in no such block is skipped unread. All other files are compared by
 * their contents, never by a size or a time.
 *
 * The second disk is a hostile guest's. Whatever cannot be read, or might be read differently by
 * Linux, is reported as a gap, which makes the diff partial, and the walk goes on.
 */
#pragma once

#include "channel.h"
#include "comparer_protocol.h"

struct side {
	struct view view;
	ext2_filsys fs;
	uint8_t *entered; /* A bit for each inode, so that no directory is entered twice. */
	/* The total size of the directories read, which cannot exceed the disk's. */
	uint64_t listed_bytes;
	struct blocks *blocks;
	bool is_after;
};

/* Both have a bit for each 4 KiB of the larger disk. */
struct blocks {
	uint64_t count;
	uint8_t *written; /* The block may differ between the sides. */
	uint8_t *owned;	  /* The block is written, and belongs to a file or to metadata. */
};

struct comparer {
	struct comparer_options options;
	struct side sides[SIDE_COUNT];
	struct blocks blocks;
	/* Each has a bit for each inode, or is NULL. See unchanged.c. */
	uint8_t *scanned, *untouched;
	FILE *out;
};

/* jail.c: in the jail, this is the only descriptor that can be written. */
#define COMPARER_STREAM_FD 0
void comparer_enter_jail(void);

/*
 * parent.c: sends messages to the parent. If an allocation fails, the comparer reports that and
 * exits.
 */
void send_message(enum comparer_message_kind kind, const void *data, size_t size);
FILE *parent_open_output(void);
void parent_end_change(FILE *out);
PRINTF_LIKE(1) void send_warning(const char *format, ...);
PRINTF_LIKE(1) void send_gap(const char *format, ...);
bool parent_has_gap(void);
PRINTF_LIKE(1) void send_bad_path(const char *format, ...);
void send_damage(const struct side *side, const char *path, errcode_t code);
_Noreturn void send_done(const struct comparer_summary *summary);
_Noreturn void send_failure(const char *text);

/* Returns MEMORY, or exits if it is NULL. */
void *must_have(void *memory);

/* Makes room for one more item than COUNT, and returns the array, which may have moved. */
void *must_grow(void *items, size_t count, size_t item_size);

/* blocks.c: ranges are in bytes. */
void blocks_find_written(struct comparer *comparer, const struct comparer_config *config);
void blocks_mark_written(struct blocks *blocks, uint64_t offset, uint64_t size);
bool blocks_are_written(const struct blocks *blocks, uint64_t offset, uint64_t size);

/* How many of the SIZE bytes from OFFSET have the same `written` bit as the first. */
uint64_t blocks_run(const struct blocks *blocks, uint64_t offset, uint64_t size);

void blocks_claim(const struct side *side, uint64_t offset, uint64_t size);
void blocks_count(const struct comparer *comparer, struct comparer_summary *summary);

/* metadata.c */
void metadata_claim(struct side *side);

/* journal.c: replays the journal of an open file system into its view. */
void journal_replay(struct side *side);

/* unchanged.c */
void unchanged_prepare(struct comparer *comparer);

/* True only if the inode is not a directory, and it and its data are the same on both sides. */
bool unchanged_has_inode(struct comparer *comparer, ext2_ino_t number);
