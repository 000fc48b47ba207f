#include "steps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "helper.h"
#include "pollset.h"
#include "progress.h"
#include "reply.h"
#include "text.h"
#include "tree.h"

static const char install_script[] = "has() { command -v \"$1\" >/dev/null; }\n"
				     "if has apt-get; then\n"
				     "	export DEBIAN_FRONTEND=noninteractive\n"
				     "	apt-get update\n"
				     "	apt-get install -y --no-install-recommends \"$@\"\n"
				     "	apt-get clean\n"
				     "elif has apk; then\n"
				     "	apk add --no-cache \"$@\"\n"
				     "elif has dnf; then\n"
				     "	dnf install -y \"$@\"\n"
				     "	dnf clean all\n"
				     "else\n"
				     "	echo 'the base has no apt-get, apk or dnf' >&2\n"
				     "	exit 1\n"
				     "fi\n";

struct stream {
	int fd;
	bool is_ready;
	size_t size;
	char line[512], last[256];
};

static void end_line(struct stream *stream)
{
	if (!stream->size)
		return;
	reply_text(HELPER_CLIENT_FD, REPLY_OUTPUT, 0, "%.*s", (int)stream->size, stream->line);
	snprintf(stream->last, sizeof(stream->last), "%.*s", (int)stream->size, stream->line);
	stream->size = 0;
}

static void pass_lines(struct stream *stream)
{
	char data[4 * KIB];
	ssize_t size = read(stream->fd, data, sizeof(data));

	for (ssize_t i = 0; i < size; i++) {
		if (!strchr("\r\n", data[i]))
			stream->line[stream->size++] = (char)(data[i] == '\t' ? ' ' : data[i]);
		if (strchr("\r\n", data[i]) || stream->size == sizeof(stream->line))
			end_line(stream);
	}
	if (size <= 0) {
		end_line(stream);
		fd_close(&stream->fd);
	}
}

static void pass_output(struct stream streams[2])
{
	static struct pollset set;

	while (streams[0].fd >= 0 || streams[1].fd >= 0) {
		pollset_clear(&set);
		for (int i = 0; i < 2; i++)
			pollset_add(&set, streams[i].fd, POLLIN, &streams[i].is_ready);
		pollset_wait(&set);
		for (int i = 0; i < 2; i++)
			if (streams[i].is_ready)
				pass_lines(&streams[i]);
	}
}

static uint64_t time_left_ms(const struct step_context *context)
{
	return context->deadline_ns == CLOCK_NEVER
		       ? 0
		       : clock_left_ns(context->deadline_ns) / NS_PER_MS + 1;
}

static int fail_with(const struct vmm_error *error, struct error *err)
{
	return fail_as(err, (int)error->code, "%s", error->message);
}

static int run(const struct step_context *context, const char *what, const char *const *words,
	       struct error *err)
{
	const struct vmm_command command = { .size = sizeof(command),
					     .arguments = words,
					     .timeout_ms = time_left_ms(context) };
	struct vmm_result result = { .size = sizeof(result) };
	struct vmm_task *task;
	struct vmm_error error;

	if (vmm_exec(context->sandbox, &command, &task, &error) < 0)
		return fail_with(&error, err);
	struct stream streams[2] = { { .fd = vmm_task_take_stream(task, STDOUT_FILENO) },
				     { .fd = vmm_task_take_stream(task, STDERR_FILENO) } };
	close(vmm_task_take_stream(task, STDIN_FILENO));
	pass_output(streams);
	if (vmm_task_wait(task, &result, &error) < 0)
		return fail_with(&error, err);
	if (result.timed_out)
		return fail_as(err, VMM_ERROR_TIMEOUT, "the build's time limit has passed");
	const char *why =
		result.reason[0] ? result.reason : streams[streams[1].last[0] != '\0'].last;
	if (result.status)
		return fail_as(err, VMM_ERROR_GUEST, "%s failed with status %d%s%s", what,
			       result.status, why[0] ? ": " : "", why);
	vmm_task_free(task);
	return 0;
}

static int install(const struct step_context *context, const struct step *step, struct error *err)
{
	AUTO_FREE const char **words = text_list_join(
		(const char *[]){ "/bin/sh", "-ec", install_script, "sh", NULL }, step->words);

	if (!words)
		return fail(err, "out of memory");
	if (run(context, "the installation", words, err) == 0)
		return 0;
	if (!context->has_network)
		text_append(err->text, sizeof(err->text),
			    " (the build has no network; see `--allow`)");
	return -1;
}

static int copy(const struct step_context *context, const char *from, const char *to,
		struct error *err)
{
	const struct vmm_copy copy = { .size = sizeof(copy),
				       .source = from,
				       .destination = to,
				       .timeout_ms = time_left_ms(context),
				       .make_parents = true };
	struct vmm_error error;

	return vmm_copy_in(context->sandbox, &copy, &error) < 0 ? fail_with(&error, err) : 0;
}

/* The file is copied into TO's parent, since a copy to TO would go inside a directory there. */
static int write_text(const struct step_context *context, const struct step *step,
		      struct error *err)
{
	const char *name = strrchr(step->to, '/') + 1;
	AUTO_FREE char *above = strndup(step->to, (size_t)(name - step->to));
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/text/%s", context->directory, name);
	tree_make_parents(path, S_IRWXU);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (!above || fd < 0 || fd_write_all(fd, step->text, strlen(step->text)) < 0 ||
	    fchmod(fd, step->mode) < 0)
		return fail_errno(err, "cannot prepare the text for %s", step->to);
	int result = copy(context, path, above, err);
	unlink(path);
	return result;
}

static int take(const struct step_context *context, const struct step *step, struct error *err)
{
	if (step->kind == STEP_PACKAGES)
		return install(context, step, err);
	if (step->kind == STEP_COMMAND)
		return run(context, "the command", step->words, err);
	return step->text ? write_text(context, step, err)
			  : copy(context, step->from, step->to, err);
}

int steps_run(const struct step_context *context, const struct definition *definition,
	      struct error *err)
{
	for (size_t i = 0; i < definition->step_count; i++) {
		const struct step *step = &definition->steps[i];
		char activity[64];

		snprintf(activity, sizeof(activity), "step %zu of %zu, at line %zu", i + 1,
			 definition->step_count, step->line);
		progress_report(activity, 0, 0);
		if (take(context, step, err) < 0)
			return fail_within(err, "%s, line %zu: ", definition->path, step->line);
	}
	return 0;
}
