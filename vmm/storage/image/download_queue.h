/*
 * Downloads blobs on several threads, ahead of the converter, which takes them in the order in
 * which they were added. A failure is reported when its blob is taken, so the errors are those of a
 * pull that downloads one blob at a time. One thread makes all of these calls.
 */
#pragma once

#include "converter_protocol.h"
#include "download.h"

#define DOWNLOAD_THREADS 6

struct download_queue {
	struct registry *registry;
	int store;  /* for its free space */
	int cancel; /* an eventfd that ends the downloads in progress */
	struct download_thread {
		struct download_queue *queue;
		struct http http;
		pthread_t id;
	} threads[DOWNLOAD_THREADS];
	size_t thread_count;
	bool is_serial; /* The registry has failed a download while it was serving several. */

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_changed;
	bool is_stopping;
	size_t count, taken;
	struct queued_download {
		enum {
			DOWNLOAD_WAITING,
			DOWNLOAD_RUNNING,
			DOWNLOAD_ENDED
		} state;
		struct download download;
		int file; /* once it has ended, or -1 with `err` */
		struct error err;
	} items[CONVERTER_MAX_BLOBS];
};

/* The first thread takes over HTTP with its connection, and the others copy its settings. */
int download_queue_open(struct download_queue *queue, struct registry *registry,
			const struct http *http, struct error *err);

/* Ends every thread, and drops what has not been taken. */
void download_queue_close(struct download_queue *queue);

int download_queue_add(struct download_queue *queue, const char *digest, bool is_manifest,
		       uint64_t size, struct error *err);

bool download_queue_is_empty(const struct download_queue *queue);

/* Waits for the oldest download, and returns its file. ACTIVITY is for progress, or NULL. */
int download_queue_take(struct download_queue *queue, const char *activity, struct error *err);
