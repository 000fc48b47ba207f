/* The streams of the clients that read a background command's output, or feed its input. */
#pragma once

#include "task_io.h"

struct attachments {
	uint64_t splices; /* It grows whenever one of them passes on input, or ends it. */
	size_t count;
	struct attachment {
		uint32_t id;
		struct session_attach spec;
		struct task_io *task; /* The supervisor detaches before it drops a task. */
		struct backlog_reader readers[2];
		int input;
		bool input_ready, input_blocked;
	} items[SESSION_MAX_ATTACHMENTS];
};

/* Takes the descriptors of STDIO that it uses. If TASK is NULL, it is detached at once. */
void attachments_add(struct attachments *all, uint32_t id, const struct session_attach *spec,
		     struct task_io *task, int stdio[3]);
void attachments_remove(struct attachments *all, uint32_t id);

void attachments_watch(struct attachments *all, struct pollset *set);
void attachments_pump(struct attachments *all);

/* Removes and reports those that have had all their output, or have given all their input. */
void attachments_sweep(struct attachments *all);
