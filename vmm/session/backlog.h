/*
 * The last of a background command's output on one stream, and those who read it.
 *
 * With no reader, the oldest bytes make way. With readers, the command is held back to the pace of
 * the fastest, so a lone reader loses nothing and a slow one stalls no other.
 */
#pragma once

#include "session_protocol.h"
#include "stream.h"

struct backlog {
	struct ring ring;
	uint64_t start;	   /* The offset of the ring's oldest byte. */
	bool is_read;	   /* It has had a reader in this turn of the loop. */
	uint64_t furthest; /* The offset that its fastest reader has reached. */
};

int backlog_open(struct backlog *backlog, struct error *err);
void backlog_close(struct backlog *backlog);

/* Takes what it can from a stream. Call it in each turn, after the readers have been pumped. */
void backlog_fill(struct backlog *backlog, struct stream *stream);

struct backlog_reader {
	struct backlog *backlog;
	int fd; /* It does not block, and is -1 once the reader has gone. */
	bool ready;
	uint64_t offset, missed;
};

void backlog_reader_watch(struct backlog_reader *reader, struct pollset *set);
void backlog_reader_pump(struct backlog_reader *reader);
bool backlog_reader_has_all(const struct backlog_reader *reader);
