#include "spare.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "first_boot.h"
#include "text_stream.h"

#define WARM_UP_TIMEOUT_MS 10000

int spare_begin(struct job *job, struct spare_request *request, struct error *err)
{
	static char name[HOME_NAME_MAX + 1];
	struct vmm_config *config = &job->spec.config;

	if (pool_slot_enter(&job->slot, request, err) < 0)
		return -1;
	job->spec = (struct sandbox_spec){ PURPOSE_SPARE, job->slot.pool.config,
					   job->slot.pool.command, -1, NULL };
	snprintf(name, sizeof(name), "%.54s-%08x", request->pool, arc4random());
	config->name = name;
	config->pool = request->pool;
	return 0;
}

static void describe_file(const char *path, FILE *out)
{
	struct stat file = { 0 };

	if (path)
		stat(path, &file);
	fprintf(out, "%s\n", file_identity(&file).text);
}

/* Returns a text, to be freed, that changes if an image, a snapshot or a file is replaced. */
static char *describe_inputs(const struct record *record)
{
	const struct vmm_config *config = &record->config;
	char *text = NULL;
	size_t size;
	FILE *out = text_stream_open(&text, &size);

	if (!out)
		return NULL;
	fprintf(out, "%s\n%s\n%s\n", record->image_digest ?: "", record->origin ?: "",
		record->memory ?: "");
	describe_file(config->rootfs, out);
	describe_file(image_names_kernel(config->kernel) ? NULL : config->kernel, out);
	describe_file(config->initrd, out);
	FOR_EACH_TEXT (disk, config->disks) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s", *disk);
		text_cut_suffix(path, ":ro");
		describe_file(path, out);
	}
	fclose(out);
	return text;
}

void spare_note_inputs(struct job *job)
{
	job->inputs = describe_inputs(&job->sandbox->record);
}

/*
 * A guest's first command pays for the first use of much code and memory, on the host too. So that
 * is paid now. The root need not have the program.
 */
static int warm_up(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	const struct vmm_command command = { .arguments = (const char *[]){ "true", NULL },
					     .timeout_ms = WARM_UP_TIMEOUT_MS };
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (task_spec_of_command(&spec, &command, COMMAND_BACKGROUND, &sandbox->record.command,
				 err) < 0 ||
	    !(job->task = tasks_add(&sandbox->tasks, &spec, NULL, err)))
		return -1;
	job->task->forgotten = job->needs_turn = true;
	job->task->users++;
	return 0;
}

int spare_advance(struct job *job, struct error *err)
{
	if (job->phase == JOB_IN_POOL || (job->task && !job->task->finished))
		return 0;
	if (!job->task)
		return warm_up(job, err);
	job->task->users--;
	job->task = NULL;
	job->phase = JOB_IN_POOL;
	job->needs_turn = true;
	return pool_slot_offer(&job->slot, sandbox_name(job->sandbox), err);
}

/* Only a boot attaches the console, or makes the directory in which an image's commands start. */
static bool needs_boot(const struct sandbox_spec *spec, const struct record *draft,
		       const struct record *own)
{
	return (spec->purpose == PURPOSE_RUN && !spec->command.arguments) ||
	       (draft->config.image && !draft->memory &&
		strcmp(draft->command.directory ?: "", own->command.directory ?: "") != 0);
}

static enum spare_answer judge(struct job *job, const struct sandbox_spec *spec,
			       const struct record *draft, struct error *err)
{
	AUTO_FREE char *inputs = describe_inputs(draft);
	struct sandbox *sandbox = job->sandbox;

	if (!inputs || !job->inputs || strcmp(inputs, job->inputs) != 0)
		return SPARE_OUTDATED;
	if (needs_boot(spec, draft, &sandbox->record))
		return SPARE_UNSUITABLE;
	return directory_rename(&sandbox->writer.directory, draft->config.name, err) < 0
		       ? SPARE_REFUSED
		       : SPARE_CLAIMED;
}

static void adopt(struct job *job, struct record *draft)
{
	struct sandbox *sandbox = job->sandbox;
	struct record *record = &sandbox->record;

	draft->state = record->state;
	draft->supervisor_pid = record->supervisor_pid;
	draft->started_at_ms = draft->created_at_ms;
	draft->is_spare = true; /* It takes no other request until it has a log. */
	record_free(record);
	*record = *draft;
	sandbox->is_run = job->spec.purpose == PURPOSE_RUN;
	job->phase = JOB_CLAIMED;
}

enum spare_answer spare_claim(struct job *job, const struct claim_request *request,
			      struct error *err)
{
	struct sandbox_spec spec = { request->is_run ? PURPOSE_RUN : PURPOSE_CREATE,
				     request->config, request->command, -1, &job->sandbox->record };
	struct origin origin = { .lock = -1, .directory = -1 };
	struct record draft = { 0 };

	if (job->phase != JOB_IN_POOL || !sandbox_is_up(job->sandbox) || !request->directory ||
	    strcmp(request->context ?: "", job->slot.context) != 0 || chdir(request->directory) < 0)
		return SPARE_UNSUITABLE;
	job->is_renamed = spec.config.name;
	spec.config.name = spec.config.name ?: sandbox_name(job->sandbox);
	enum spare_answer answer = first_boot_draft(&origin, &spec, &draft, err) < 0
					   ? SPARE_REFUSED
					   : judge(job, &spec, &draft, err);
	fd_close(&origin.lock);
	fd_close(&origin.directory);
	if (answer == SPARE_OUTDATED || answer == SPARE_CLAIMED)
		pool_slot_leave(&job->slot);
	if (answer != SPARE_CLAIMED) {
		record_free(&draft);
		origin_free(&origin);
		(void)!chdir("/");
		return answer;
	}
	umask((mode_t)request->umask);
	job->spec = spec;
	job->origin = origin;
	adopt(job, &draft);
	return answer;
}
