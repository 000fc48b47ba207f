/* embed ROOTFS: uses libvmm as a platform would, through vmm.h alone. */
#include <err.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vmm.h"

static struct vmm_config config = { .size = sizeof(config) };

static struct vmm_task *start(const char *script)
{
	struct vmm_command command = { sizeof(command),
				       (const char *[]){ "sh", "-c", script, NULL },
				       .timeout_ms = 0 };
	struct vmm_error error;
	struct vmm_task *task;

	if (vmm_run(&config, &command, &task, &error) == 0)
		return task;
	printf("error %d: %s\n", error.code, error.message);
	return NULL;
}

static void show(struct vmm_task *task)
{
	struct vmm_result result = { .size = sizeof(result) };
	char text[64] = "";
	int output = vmm_task_take_stream(task, 1);

	if (vmm_task_wait(task, &result, NULL) < 0 || read(output, text, sizeof(text) - 1) < 0)
		errx(1, "%s", result.reason);
	printf("status %d: %s\n", result.status, text);
	close(output);
	vmm_task_free(task);
}

int main(int argc, char **argv)
{
	start("there is no root yet");
	config.rootfs = argv[argc - 1];

	struct vmm_task *first = start("printf one; exit 1"), *second = start("sleep 1000");
	vmm_task_free(start("sleep 1000"));
	vmm_task_kill(second);
	show(first);
	show(second);
	puts(waitpid(-1, NULL, WNOHANG) < 0 ? "no children" : "children");
	return 0;
}
