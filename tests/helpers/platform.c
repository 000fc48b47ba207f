/* platform ROOTFS: uses a sandbox that stays from several threads, through the shared libvmm. */
#include <dirent.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vmm.h"

#define THREADS 8
#define ROUNDS 3

static struct vmm_sandbox *sandbox;

static void must(int result, const struct vmm_error *error)
{
	if (result < 0)
		errx(1, "%s", error->message);
}

static struct vmm_task *start(const char *script)
{
	struct vmm_command command = { .size = sizeof(command),
				       .arguments = (const char *[]){ "sh", "-c", script, NULL } };
	struct vmm_error error;
	struct vmm_task *task;

	must(vmm_exec(sandbox, &command, &task, &error), &error);
	return task;
}

static int finish(struct vmm_task *task)
{
	struct vmm_result result = { .size = sizeof(result) };
	struct vmm_error error;

	must(vmm_task_wait(task, &result, &error), &error);
	vmm_task_free(task);
	return result.status;
}

static void *work(void *argument)
{
	int number = *(int *)argument;
	char script[32];

	snprintf(script, sizeof(script), "exit %d", number);
	for (int round = 0; round < ROUNDS; round++)
		if (finish(start(script)) != number)
			errx(1, "thread %d got another's status", number);
	return NULL;
}

static void use_threads(void)
{
	pthread_t threads[THREADS];
	int numbers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		numbers[i] = i;
		pthread_create(&threads[i], NULL, work, &numbers[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	puts("threads agree");
}

static void use_poll(void)
{
	struct vmm_task *waiting = start("read line; exit 5"), *quick = start("exit 6");
	struct pollfd fds[] = { { vmm_task_fd(waiting), POLLIN, 0 },
				{ vmm_task_fd(quick), POLLIN, 0 } };

	poll(fds, 2, -1);
	printf("ready: %d %d\n", fds[0].revents & POLLIN, fds[1].revents & POLLIN);
	close(vmm_task_take_stream(waiting, 0));
	poll(fds, 1, -1);
	printf("statuses: %d", finish(waiting));
	printf(" %d\n", finish(quick));
}

/* As a program would that was built against an earlier header, or a later one. */
static void use_other_sizes(void)
{
	struct {
		struct vmm_stats stats;
		uint64_t beyond;
	} older = { { .size = offsetof(struct vmm_stats, cpu_ms), .cpu_ms = 77 }, 0 };
	struct {
		struct vmm_config config;
		uint64_t novelty;
	} newer = { { .size = sizeof(newer), .pids = 100 }, 0 };
	struct vmm_error error;

	must(vmm_stats(sandbox, &older.stats, &error), &error);
	printf("older: %d %d\n", older.stats.uptime_ms > 0, older.stats.cpu_ms == 77);
	must(vmm_update(sandbox, &newer.config, &error), &error);
	newer.novelty = 1;
	printf("newer: %d\n",
	       vmm_update(sandbox, &newer.config, &error) < 0 && error.code == VMM_ERROR_INVALID);
}

static int count_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	int count = 0;

	if (!listing)
		err(1, "/proc/self/fd");
	while (readdir(listing))
		count++;
	closedir(listing);
	return count;
}

int main(int argc, char **argv)
{
	struct vmm_config config = { .size = sizeof(config),
				     .name = "box",
				     .rootfs = argv[argc - 1] };
	int descriptors = count_descriptors();
	struct vmm_sandbox *second;
	struct vmm_error error;

	must(vmm_create(&config, NULL, &sandbox, &error), &error);
	printf("taken: %d\n",
	       vmm_create(&config, NULL, &second, &error) < 0 && error.code == VMM_ERROR_EXISTS);
	use_threads();
	use_poll();
	use_other_sizes();
	must(vmm_remove(sandbox, 0, &error), &error);

	must(vmm_create(&config, NULL, &second, &error), &error);
	printf("stale: %d\n",
	       vmm_remove(sandbox, 0, &error) < 0 && error.code == VMM_ERROR_NOT_FOUND);
	must(vmm_remove(second, 0, &error), &error);
	vmm_close(sandbox);
	vmm_close(second);
	printf("left: %d descriptors, %s\n", count_descriptors() - descriptors,
	       waitpid(-1, NULL, WNOHANG) < 0 ? "no children" : "children");
	return 0;
}
