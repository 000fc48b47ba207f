#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "keeper.h"
#include "stand_in.h"
#include "tree.h"

/* The bundle becomes the current directory, since its paths are from there. */
static int enter_bundle(struct words *words, struct error *err)
{
	const char *home = getenv("VMM_HOME");
	const char **paths[] = { &words->root, &words->config, &words->pid_file,
				 &words->console_socket, &home };
	AUTO_FREE char *here = getcwd(NULL, 0);

	FOR_EACH (path, paths)
		if (**path && ***path != '/' &&
		    (!here || asprintf((char **)*path, "%s/%s", here, **path) < 0))
			return fail_errno(err, "cannot find the current directory");
	return setenv("VMM_HOME", home, true) < 0 || chdir(words->bundle) < 0
		       ? fail_errno(err, "cannot enter the bundle %s", words->bundle)
		       : 0;
}

static int begin_state(struct container *container, const struct bundle *bundle, struct error *err)
{
	AUTO_FREE char *spec = json_dumps(bundle->spec, JSON_COMPACT);
	char time[CLOCK_TEXT_BYTES];

	clock_format(clock_wall_ms(), time);
	return state_write_file(container->directory, STATE_SPEC, spec ?: "", err)
		       ?: state_update(container,
				       json_pack("{ss ss ss ss sO* ss* so}", "bundle", bundle->path,
						 "rootfs", bundle->root, "created", time, "home",
						 getenv("VMM_HOME"), "annotations",
						 bundle->annotations, "hostname", bundle->hostname,
						 "sysctls", json_texts(bundle->sysctls.items)),
				       err);
}

/* Returns the keeper's id. After a failure, nothing is left. */
static pid_t create(struct words words, struct container *container, struct error *err)
{
	static struct bundle bundle;
	struct keeper keeper = { &words, container, .bundle = &bundle };
	struct error ignored;
	int report = -1;

	*container = (struct container){ .root = -1, .directory = -1 };
	if (enter_bundle(&words, err) < 0 || bundle_read(&bundle, words.root, err) < 0 ||
	    choices_read(words.config, bundle.annotations, &keeper.choices, err) < 0 ||
	    state_make(container, words.root, words.operands[0], err) < 0)
		return -1;
	pid_t pid = begin_state(container, &bundle, err) ?: stand_in_fork(&report, err);
	if (pid == 0)
		keeper_live(&keeper, report);
	state_load(container, &ignored);
	if (pid > 0 && stand_in_write_pid(words.pid_file, pid, err) == 0)
		return pid;
	keeper_kill(container, true);
	delete_remains(container, &ignored);
	return -1;
}

int oci_create(const struct words *words, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	struct words detached = *words;

	detached.detach = true;
	return create(detached, &container, err) < 0 ? -1 : 0;
}

int oci_run(const struct words *words, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	pid_t pid = create(*words, &container, err);
	struct error later;

	if (pid < 0)
		return -1;
	int result = control_start(&container, err);
	if (result == 0 && words->detach)
		return 0;
	int status = stand_in_await(pid);
	if (state_load(&container, &later) == 0 && delete_remains(&container, &later) < 0)
		log_warning(NULL, later.text);
	return result ?: status;
}
