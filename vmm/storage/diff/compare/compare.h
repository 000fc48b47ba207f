/*
 * vmm-compare walks two file systems side by side. The layers say which blocks may differ, so a
 * file whose inode and data lie in no such block is passed over unread. Of all others, the content
 * decides, and never a size or a time.
 *
 * The second disk is a hostile guest's. Whatever cannot be read, or might not be read by Linux as
 * it is here, is told as a gap, and the walk goes on.
 */
#pragma once

#include "channel.h"
#include "comparer_protocol.h"

struct side {
	struct view view;
	ext2_filsys fs;
	uint8_t *entered;      /* a bit for each directory, which has only one name */
	uint64_t listed_bytes; /* of directories, which cannot hold more than the disk */
	struct blocks *blocks;
	bool is_after;
};

/* Both have a bit for each 4 KiB of the larger disk. */
struct blocks {
	uint64_t count;
	uint8_t *written; /* it may differ */
	uint8_t *owned;	  /* of those: it is now a file's, or the file system's own */
};

struct comparer {
	struct comparer_options options;
	struct side sides[SIDE_COUNT];
	struct blocks blocks;
	uint8_t *scanned, *untouched; /* a bit for each inode, or NULL; see unchanged.c */
	FILE *out;
};

/* jail.c: it sends the first message. The only descriptor that can then be written is this. */
#define COMPARER_STREAM_FD 0
void comparer_enter_jail(void);

/* parent.c: what goes to the parent. Whoever fails to send, or to allocate, tells that and exits.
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

/* Returns MEMORY, unless that is NULL. */
void *must_have(void *memory);

/* Returns ITEMS, or where they have moved to so that there is room for one more than COUNT. */
void *must_grow(void *items, size_t count, size_t item_size);

/* blocks.c: ranges are in bytes. */
void blocks_find_written(struct comparer *comparer, const struct comparer_config *config);
void blocks_mark_written(struct blocks *blocks, uint64_t offset, uint64_t size);
bool blocks_are_written(const struct blocks *blocks, uint64_t offset, uint64_t size);

/* How many of SIZE bytes from OFFSET are written or not as the first is. */
uint64_t blocks_run(const struct blocks *blocks, uint64_t offset, uint64_t size);

void blocks_claim(const struct side *side, uint64_t offset, uint64_t size);
void blocks_claim_metadata(struct side *side);
void blocks_count(const struct comparer *comparer, struct comparer_summary *summary);

/* journal.c: gives the view of a side whose file system is open what its journal holds. */
void journal_replay(struct side *side);

/* unchanged.c */
void unchanged_prepare(struct comparer *comparer);

/* True only if the inode is no directory, and is the same on both sides, with all that it holds. */
bool unchanged_has_inode(struct comparer *comparer, ext2_ino_t number);
