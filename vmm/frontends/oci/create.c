/* The commands create and run. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "control.h"
#include "shim.h"
#include "tree.h"

/* The bundle becomes the current directory, since the paths in config.json are relative to it. */
static int enter_bundle(struct args *args, struct error *err)
{
	const char *home = getenv("VMM_HOME");
	const char **paths[] = { &args->root, &args->config, &args->pid_file, &args->console_socket,
				 &home };
	AUTO_FREE char *here = getcwd(NULL, 0);

	FOR_EACH (path, paths)
		if (**path && ***path != '/' &&
		    (!here || asprintf((char **)*path, "%s/%s", here, **path) < 0))
			return fail_errno(err, "cannot find the current directory");
	return setenv("VMM_HOME", home, true) < 0 || chdir(args->bundle) < 0
		       ? fail_errno(err, "cannot enter the bundle %s", args->bundle)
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

/* Returns the shim's pid. A failure leaves nothing behind. */
static pid_t create(struct args args, struct container *container, struct error *err)
{
	static struct bundle bundle;
	struct guest guest = { &args, container, .bundle = &bundle };
	struct error ignored;
	int reply = -1;

	*container = (struct container){ .root = -1, .directory = -1 };
	if (enter_bundle(&args, err) < 0 || bundle_read(&bundle, args.root, err) < 0 ||
	    operator_config_read(args.config, bundle.annotations, &guest.operator_config, err) <
		    0 ||
	    state_make(container, args.root, args.operands[0], err) < 0)
		return -1;
	pid_t pid = begin_state(container, &bundle, err) ?: shim_fork(&reply, err);
	if (pid == 0)
		container_shim_run(&guest, reply);
	state_load(container, &ignored);
	if (pid > 0 && shim_write_pid(args.pid_file, pid, err) == 0)
		return pid;
	control_kill(container, true);
	delete_container(container, &ignored);
	return -1;
}

int oci_create(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	struct args detached = *args;

	detached.detach = true;
	return create(detached, &container, err) < 0 ? -1 : 0;
}

int oci_run(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	pid_t pid = create(*args, &container, err);
	struct error later;

	if (pid < 0)
		return -1;
	int result = control_start(&container, err);
	if (result == 0 && args->detach)
		return 0;
	int status = shim_await(pid);
	if (state_load(&container, &later) == 0 && delete_container(&container, &later) < 0)
		log_warning(NULL, later.text);
	return result ?: status;
}
