/*
 * A guest that flushes commits its journal, but may leave the blocks there. This finds them as
 * Linux would at the next mount (Documentation/filesystems/ext4/journal.rst). Its numbers are
 * big-endian.
 */
#include <endian.h>
#include <string.h>

#include "file.h"

#define MAGIC 0xc03b3998
#define UUID_BYTES 16
#define USUAL_FAST_BLOCKS 256

enum block_type {
	DESCRIPTOR = 1,
	COMMIT,
	SUPER_V1,
	SUPER_V2,
	REVOKE
};

enum {
	HAS_64BIT = 0x02,
	HAS_CHECKSUM_V2 = 0x08,
	HAS_CHECKSUM_V3 = 0x10,
	HAS_FAST_COMMIT = 0x20,
	KNOWN_FEATURES = 0x3f,
};

enum {
	TAG_ESCAPED = 1,
	TAG_SAME_UUID = 2,
	TAG_LAST = 8
};

/* Offsets in a block. */
enum {
	AT_MAGIC = 0,
	AT_TYPE = 4,
	AT_SEQUENCE = 8,
	AT_BODY = 12,
	COMMIT_CHECKSUM = 16,
	REVOKE_RECORDS = 16,
	SUPER_BLOCK_BYTES = 12,
	SUPER_LENGTH = 16,
	SUPER_FIRST = 20,
	SUPER_SEQUENCE = 24,
	SUPER_START = 28,
	SUPER_FEATURES = 40,
	SUPER_UUID = 48,
	SUPER_FAST_BLOCKS = 84,
};

/* A write of a block, or a revocation of all its writes up to this transaction. */
struct entry {
	uint64_t block, config;
	struct view_copy copy;
	bool is_revoked;
};

struct journal {
	struct file file;
	size_t block_bytes;
	uint32_t features, seed;
	/* Positions in the journal's ring. `left` ensures that no block is read twice. */
	uint32_t first, end, next, left;
	uint32_t sequence, transactions;
	size_t count, committed;
	struct entry *entries;
	bool is_torn; /* The current transaction has a wrong checksum. */
};

static uint32_t word_at(const uint8_t *block, size_t offset)
{
	uint32_t word;

	memcpy(&word, block + offset, sizeof(word));
	return be32toh(word);
}

static bool has_checksums(const struct journal *journal)
{
	return journal->features & (HAS_CHECKSUM_V2 | HAS_CHECKSUM_V3);
}

/* The checksum covers the block with zeros in place of the checksum itself. */
static bool is_valid(const struct journal *journal, uint8_t *block, size_t checksum_at)
{
	uint32_t stored = word_at(block, checksum_at);

	if (!has_checksums(journal))
		return true;
	memset(block + checksum_at, 0, sizeof(stored));
	return stored == ext2fs_crc32c_le(journal->seed, block, journal->block_bytes);
}

/* Returns its offset on the disk, or 0 if there is none. */
static uint64_t read_next(struct journal *journal, uint8_t *block)
{
	uint64_t offset = (uint64_t)journal->next * journal->block_bytes;

	if (!journal->left)
		return 0;
	journal->left--;
	journal->next = journal->next + 1 < journal->end ? journal->next + 1 : journal->first;
	contents_read(&journal->file, offset, block, journal->block_bytes);
	return contents_find(&journal->file, offset);
}

/* A revocation comes after every write of its transaction. */
static void add(struct journal *journal, struct entry entry)
{
	entry.config = (uint64_t)journal->transactions << 33 | (uint64_t)entry.is_revoked << 32 |
		       (uint32_t)journal->count;
	journal->entries = must_grow(journal->entries, journal->count, sizeof(entry));
	journal->entries[journal->count++] = entry;
}

static bool matches_tag(const struct journal *journal, const uint8_t *tag, const uint8_t *data)
{
	uint32_t sequence = htobe32(journal->sequence);

	if (!has_checksums(journal))
		return true;
	uint32_t checksum = ext2fs_crc32c_le(
		ext2fs_crc32c_le(journal->seed, (uint8_t *)&sequence, sizeof(sequence)), data,
		journal->block_bytes);
	return journal->features & HAS_CHECKSUM_V3 ? word_at(tag, 12) == checksum
						   : word_at(tag, 4) >> 16 == (checksum & 0xffff);
}

static size_t count_tag_bytes(uint32_t features)
{
	if (features & HAS_CHECKSUM_V3)
		return 16;
	return 8U + (features & HAS_CHECKSUM_V2 ? 2 : 0) + (features & HAS_64BIT ? 4 : 0);
}

static void add_writes(struct journal *journal, const uint8_t *block, size_t size)
{
	static uint8_t data[EXT2_MAX_BLOCK_SIZE];
	size_t tag_bytes = count_tag_bytes(journal->features);
	uint32_t flags = 0;

	for (size_t at = AT_BODY; at + tag_bytes <= size && !(flags & TAG_LAST);
	     at += tag_bytes + (flags & TAG_SAME_UUID ? 0 : UUID_BYTES)) {
		struct entry entry = { .block = word_at(block, at),
				       .copy.from = read_next(journal, data) };

		flags = word_at(block, at + 4);
		if (journal->features & HAS_64BIT)
			entry.block |= (uint64_t)word_at(block, at + 8) << 32;
		entry.copy.first_word = flags & TAG_ESCAPED ? htobe32(MAGIC) : 0;
		/* A block that has since been revoked need not be whole. */
		if (!matches_tag(journal, block + at, data))
			entry.copy.from = 0;
		add(journal, entry);
	}
}

static void add_revocations(struct journal *journal, const uint8_t *block, size_t size)
{
	size_t end = word_at(block, AT_BODY), step = journal->features & HAS_64BIT ? 8 : 4;

	journal->is_torn |= end > size;
	for (size_t at = REVOKE_RECORDS; at + step <= MIN(end, size); at += step)
		add(journal,
		    (struct entry){ .block = step == 8 ? (uint64_t)word_at(block, at) << 32 |
								 word_at(block, at + 4)
						       : word_at(block, at),
				    .is_revoked = true });
}

/* Returns false at the end of the log. */
static bool scan_block(struct journal *journal)
{
	static uint8_t block[EXT2_MAX_BLOCK_SIZE];
	size_t size = journal->block_bytes - (has_checksums(journal) ? sizeof(uint32_t) : 0);

	if (!read_next(journal, block) || word_at(block, AT_MAGIC) != MAGIC ||
	    word_at(block, AT_SEQUENCE) != journal->sequence)
		return false;
	uint32_t type = word_at(block, AT_TYPE);
	if (type == DESCRIPTOR || type == REVOKE) {
		journal->is_torn |= has_checksums(journal) && !is_valid(journal, block, size);
		(type == DESCRIPTOR ? add_writes : add_revocations)(journal, block, size);
		return true;
	}
	if (type != COMMIT || !is_valid(journal, block, COMMIT_CHECKSUM))
		return false;
	if (journal->is_torn) {
		send_damage(journal->file.side, "its journal", EXT2_ET_BAD_CRC);
		return false;
	}
	journal->committed = journal->count;
	journal->sequence++;
	journal->transactions++;
	return true;
}

static errcode_t read_super(struct journal *journal)
{
	uint8_t super[EXT2_MIN_BLOCK_SIZE];

	if (!file_is(&journal->file, S_IFREG) || journal->file.size < journal->block_bytes)
		return EXT2_ET_CORRUPT_JOURNAL_SB;
	contents_read(&journal->file, 0, super, sizeof(super));
	uint32_t type = word_at(super, AT_TYPE);
	uint64_t length = word_at(super, SUPER_LENGTH), fast = 0;
	journal->features = type == SUPER_V2 ? word_at(super, SUPER_FEATURES) : 0;
	if (journal->features & HAS_FAST_COMMIT)
		fast = word_at(super, SUPER_FAST_BLOCKS) ?: USUAL_FAST_BLOCKS;
	journal->seed = ext2fs_crc32c_le(~0U, super + SUPER_UUID, UUID_BYTES);
	journal->first = word_at(super, SUPER_FIRST);
	journal->end = (uint32_t)(length - fast);
	journal->next = word_at(super, SUPER_START);
	journal->left = journal->next ? journal->end - journal->first : 0;
	journal->sequence = word_at(super, SUPER_SEQUENCE);
	if (word_at(super, AT_MAGIC) != MAGIC || (type != SUPER_V1 && type != SUPER_V2) ||
	    word_at(super, SUPER_BLOCK_BYTES) != journal->block_bytes ||
	    length > journal->file.size / journal->block_bytes || journal->first + fast >= length ||
	    journal->next >= journal->end)
		return EXT2_ET_CORRUPT_JOURNAL_SB;
	return journal->features & ~(uint32_t)KNOWN_FEATURES ? EXT2_ET_UNSUPP_FEATURE : 0;
}

static int compare_entries(const void *one, const void *other)
{
	const struct entry *a = one, *b = other;

	return (a->block > b->block) - (a->block < b->block)
		       ?: (a->config > b->config) - (a->config < b->config);
}

/* For each block, the latest write or revocation wins. */
static void give_copies(struct journal *journal, struct side *side)
{
	struct entry *entries = journal->entries, *end = entries + journal->committed;
	struct view_copy *copies = must_have(calloc(journal->committed, sizeof(*copies)));
	size_t count = 0;

	qsort(entries, journal->committed, sizeof(*entries), compare_entries);
	for (struct entry *entry = entries; entry < end; entry++) {
		if (entry->is_revoked || (entry + 1 < end && entry[1].block == entry->block))
			continue;
		if (!entry->copy.from || entry->block >= side->view.size / journal->block_bytes) {
			send_damage(side, "its journal", EXT2_ET_BAD_CRC);
			continue;
		}
		entry->copy.to = entry->block * journal->block_bytes;
		blocks_mark_written(side->blocks, entry->copy.to, journal->block_bytes);
		copies[count++] = entry->copy;
	}
	side->view.copies = copies;
	side->view.copy_count = count;
	side->view.copy_bytes = journal->block_bytes;
}

void journal_replay(struct side *side)
{
	struct journal journal = { .block_bytes = side->fs->blocksize };
	errcode_t code = file_open(&journal.file, side, side->fs->super->s_journal_inum)
				 ?: read_super(&journal);

	if (code)
		send_damage(side, "its journal", code);
	else if (journal.features & HAS_FAST_COMMIT)
		send_warning("the journal may hold fast commits, which are not read");
	while (!code && scan_block(&journal))
		continue;
	if (journal.committed)
		give_copies(&journal, side);
	free(journal.entries);
	file_close(&journal.file);
}
