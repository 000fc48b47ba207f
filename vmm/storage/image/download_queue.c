#include "download_queue.h"

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "clock.h"
#include "fd.h"
#include "free_space.h"
#include "home.h"
#include "progress.h"

#define MAX_AHEAD 32   /* blobs, each of which is an open file */
#define SPACE_FACTOR 4 /* the blobs that are ahead take at most a quarter of the free space */
#define LOOK_MS 100

/* The oldest may always start. A later one must leave room for the image that is being made. */
static struct queued_download *choose_next(struct download_queue *queue)
{
	uint64_t ahead_bytes = 0;
	struct error ignored;

	for (size_t i = queue->taken; i < MIN(queue->count, queue->taken + MAX_AHEAD); i++) {
		struct queued_download *item = &queue->items[i];

		ahead_bytes += item->download.max_bytes;
		if (item->state == DOWNLOAD_ENDED && item->file < 0)
			return NULL;
		if (item->state == DOWNLOAD_WAITING)
			return i == queue->taken || free_space_check(queue->store,
								     SPACE_FACTOR * ahead_bytes,
								     &ignored) == 0
				       ? item
				       : NULL;
	}
	return NULL;
}

static void *work(void *argument)
{
	struct download_thread *thread = argument;
	struct download_queue *queue = thread->queue;

	pthread_mutex_lock(&queue->lock);
	while (!queue->is_stopping) {
		struct queued_download *item = choose_next(queue);

		if (!item) {
			pthread_cond_wait(&queue->has_changed, &queue->lock);
			continue;
		}
		item->state = DOWNLOAD_RUNNING;
		pthread_mutex_unlock(&queue->lock);
		item->file =
			download_run(&item->download, queue->registry, &thread->http, &item->err);
		pthread_mutex_lock(&queue->lock);
		item->state = DOWNLOAD_ENDED;
		pthread_cond_broadcast(&queue->has_changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

/* Signals stay with the first thread, whose handler cleans up. */
static int start_thread(struct download_queue *queue, struct error *err)
{
	struct download_thread *thread = &queue->threads[queue->thread_count];
	sigset_t all, before;

	if (!thread->http.curl && http_open(&thread->http, err) < 0)
		return -1;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	int cause = pthread_create(&thread->id, NULL, work, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = cause;
	if (cause)
		return fail_errno(err, "cannot start a thread");
	queue->thread_count++;
	return 0;
}

static void stop_threads(struct download_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_stopping = true;
	pthread_cond_broadcast(&queue->has_changed);
	pthread_mutex_unlock(&queue->lock);
	fd_signal(queue->cancel);
	while (queue->thread_count)
		pthread_join(queue->threads[--queue->thread_count].id, NULL);
	eventfd_read(queue->cancel, &(eventfd_t){ 0 });
	queue->is_stopping = false;
}

int download_queue_open(struct download_queue *queue, struct registry *registry,
			const struct http *http, struct error *err)
{
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);
	int cancel = store < 0 ? -1 : fd_open_event(err);

	if (cancel < 0)
		return -1;
	*queue = (struct download_queue){ .registry = registry,
					  .store = fd_take(&store),
					  .cancel = cancel,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .has_changed = PTHREAD_COND_INITIALIZER };
	FOR_EACH (thread, queue->threads) {
		*thread = (struct download_thread){ .queue = queue, .http = *http };
		thread->http.cancel = cancel;
		thread->http.curl = thread == queue->threads ? http->curl : NULL;
	}
	return 0;
}

void download_queue_close(struct download_queue *queue)
{
	stop_threads(queue);
	FOR_EACH (thread, queue->threads)
		http_close(&thread->http);
	while (queue->taken < queue->count)
		fd_close(&queue->items[queue->taken++].file);
	fd_close(&queue->cancel);
	fd_close(&queue->store);
}

int download_queue_add(struct download_queue *queue, const char *digest, bool is_manifest,
		       uint64_t size, struct error *err)
{
	if (queue->count == ARRAY_LEN(queue->items))
		return fail(err, "the converter asks for too many files");
	struct queued_download *item = &queue->items[queue->count];
	*item = (struct queued_download){
		.download = { .is_manifest = is_manifest, .max_bytes = size }, .file = -1
	};
	snprintf(item->download.name, sizeof(item->download.name), "%s", digest);
	pthread_mutex_lock(&queue->lock);
	queue->count++;
	pthread_cond_broadcast(&queue->has_changed);
	pthread_mutex_unlock(&queue->lock);

	size_t wanted = MIN(queue->count - queue->taken, queue->is_serial ? 1 : DOWNLOAD_THREADS);
	/* At a limit on threads, those that there are will do. */
	return queue->thread_count < wanted && start_thread(queue, err) < 0 && !queue->thread_count
		       ? -1
		       : 0;
}

bool download_queue_is_empty(const struct download_queue *queue)
{
	return queue->taken == queue->count;
}

static void wait_for(struct download_queue *queue, struct queued_download *item,
		     const char *activity)
{
	for (bool has_ended = false; !has_ended;) {
		uint64_t until_ns = clock_after_ms(LOOK_MS);

		pthread_mutex_lock(&queue->lock);
		if (item->state != DOWNLOAD_ENDED)
			pthread_cond_clockwait(&queue->has_changed, &queue->lock, CLOCK_MONOTONIC,
					       &(struct timespec){ (time_t)(until_ns / NS_PER_S),
								   (long)(until_ns % NS_PER_S) });
		has_ended = item->state == DOWNLOAD_ENDED;
		pthread_mutex_unlock(&queue->lock);
		if (activity)
			progress_report(activity, item->download.received_bytes,
					item->download.max_bytes);
	}
}

/* A registry or a proxy may refuse or starve all but one of a client's downloads. */
static int become_serial(struct download_queue *queue, struct error *err)
{
	stop_threads(queue);
	queue->is_serial = true;
	for (size_t i = queue->taken; i < queue->count; i++)
		if (queue->items[i].file < 0)
			queue->items[i].state = DOWNLOAD_WAITING;
	return start_thread(queue, err);
}

int download_queue_take(struct download_queue *queue, const char *activity, struct error *err)
{
	struct queued_download *item = &queue->items[queue->taken];

	wait_for(queue, item, activity);
	if (item->download.was_not_served && queue->thread_count > 1) {
		if (become_serial(queue, err) < 0)
			return -1;
		wait_for(queue, item, activity);
	}
	if (item->file < 0) {
		*err = item->err;
		return -1;
	}
	pthread_mutex_lock(&queue->lock);
	queue->taken++;
	pthread_cond_broadcast(&queue->has_changed);
	pthread_mutex_unlock(&queue->lock);
	return item->file;
}
