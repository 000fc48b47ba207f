/* A client's streams, while it reads a background command's output or feeds its input. */
#pragma once

#include "task.h"

struct attachment {
	struct backlog_reader readers[2];
	int input;
	bool input_ready, input_blocked;
	bool ends_input; /* The command's input ends when this one does. */
};

#define ATTACHMENT_NONE \
	((struct attachment){ .readers = { { .fd = -1 }, { .fd = -1 } }, .input = -1 })

/* Each takes the descriptors of STDIO that it uses, which must not block. */
void attachment_open(struct attachment *attachment, struct task *task, int stdio[3]);
void attachment_open_feed(struct attachment *attachment, int stdio[3], bool ends_input);

void attachment_watch(struct attachment *attachment, const struct task *task, struct pollset *set);
void attachment_pump(struct attachment *attachment, struct task *task);

bool attachment_has_all_output(const struct attachment *attachment);

/* The output that had been dropped from the backlog before it could be read. */
uint64_t attachment_missed_bytes(const struct attachment *attachment);

void attachment_close(struct attachment *attachment);
