/* vmm diff and report. */
#include <string.h>
#include <unistd.h>

#include "output.h"

static enum vmm_diff_format choose_format(const struct invocation *invocation)
{
	if (invocation->json)
		return invocation->patch || invocation->stat ? VMM_DIFF_JSON_PATCH : VMM_DIFF_JSON;
	return invocation->patch  ? VMM_DIFF_PATCH
	       : invocation->stat ? VMM_DIFF_STAT
				  : VMM_DIFF_LIST;
}

int command_diff(struct invocation *invocation)
{
	struct vmm_diff *diff = &invocation->diff;
	char **operands = invocation->operands;
	struct vmm_sandbox *sandbox = NULL;
	struct vmm_error error;

	if (invocation->patch && invocation->stat && !invocation->json)
		return say("give --stat or --patch, and not both");
	if (!diff->until && !*operands)
		return say(
			"there is nothing to compare; name a sandbox, or a snapshot with --until");
	if (!diff->until && !(sandbox = cli_open(*operands++)))
		return STATUS_FAILED;
	FOR_EACH_TEXT (path, diff->until ? (const char *const *)operands : NULL)
		if (!strchr("/*", **path))
			return say("--until takes the place of a sandbox's name; if %s is a path, "
				   "start it with /",
				   *path);
	diff->size = sizeof(*diff);
	diff->paths = *operands ? (const char *const *)operands : NULL;
	diff->format = choose_format(invocation);
	diff->jail = invocation->config.jail;
	diff->warn = say_warning;
	if (!isatty(STDOUT_FILENO))
		say_busy("comparing");
	return say_result(vmm_diff(sandbox, diff, STDOUT_FILENO, &error), &error);
}

static int write_report(const char *name, int fd)
{
	struct vmm_error error;

	say_busy("comparing");
	return say_result(vmm_report(name, fd, say_warning, NULL, &error), &error);
}

int command_report(struct invocation *invocation)
{
	return output_write(invocation->output ?: "-", "a report", write_report,
			    invocation->operands[0]);
}
