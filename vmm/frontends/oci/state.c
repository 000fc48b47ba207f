#include "state.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "tree.h"

#define ID_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."
#define MAX_STATE_BYTES (32 * MIB)
#define FIELDS_BEFORE_START_TIME 19 /* in /proc/PID/stat, from the state on */

static int begin(struct container *container, const char *id, struct error *err)
{
	*container = (struct container){ id, -1, -1, NULL };
	return !id[0] || id[0] == '.' || id[strspn(id, ID_LETTERS)] || strlen(id) > NAME_MAX
		       ? fail(err,
			      "'%.80s' cannot be a container's id, which has letters, digits and "
			      "_+-.",
			      id)
		       : 0;
}

int state_make(struct container *container, const char *root, const char *id, struct error *err)
{
	char slashed[PATH_MAX];

	snprintf(slashed, sizeof(slashed), "%s/", root);
	if (begin(container, id, err) < 0)
		return -1;
	if (tree_make_parents(slashed, 0700) < 0 ||
	    (container->root = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail_errno(err, "cannot make %s, for --root", root);
	if (mkdirat(container->root, id, 0700) < 0)
		return errno == EEXIST ? fail(err, "a container with the id %s already exists", id)
				       : fail_errno(err, "cannot make %s/%s", root, id);
	container->directory = tree_open(container->root, id);
	container->state = json_pack("{si}", "format", STATE_FORMAT);
	return 0;
}

int state_open(struct container *container, const char *root, const char *id, struct error *err)
{
	if (begin(container, id, err) < 0)
		return -1;
	container->root = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (container->root >= 0 && (container->directory = tree_open(container->root, id)) >= 0)
		return state_load(container, err);
	/* Managers recognise this case by the text of the message. */
	return errno == ENOENT
		       ? fail_as(err, VMM_ERROR_NOT_FOUND, "container does not exist: %s", id)
		       : fail_errno(err, "cannot open %s/%s", root, id);
}

void state_close(struct container *container)
{
	fd_close(&container->root);
	fd_close(&container->directory);
	json_decref(container->state);
}

int state_load(struct container *container, struct error *err)
{
	AUTO_CLOSE int file = openat(container->directory, STATE_FILE, O_RDONLY | O_CLOEXEC);
	size_t size;
	AUTO_FREE char *text = file < 0 ? NULL : fd_read_all(file, MAX_STATE_BYTES, &size);
	json_t *state = text ? json_loadb(text, size, 0, NULL) : NULL;

	if (json_integer_value(json_object_get(state, "format")) != STATE_FORMAT) {
		json_decref(state);
		return fail_as(
			err, VMM_ERROR_STATE,
			"the state of the container %s is missing or damaged; use delete --force",
			container->id);
	}
	json_decref(container->state);
	container->state = state;
	return state_text(container, "home")
		       ? setenv("VMM_HOME", state_text(container, "home"), true)
		       : 0;
}

int state_write_file(int directory, const char *name, const char *text, struct error *err)
{
	char draft[PATH_MAX];

	snprintf(draft, sizeof(draft), "%s.%d", name, getpid());
	AUTO_CLOSE int file =
		openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (file >= 0 && fd_write_all(file, text, strlen(text)) == 0 &&
	    renameat(directory, draft, directory, name) == 0)
		return 0;
	error_set(err, errno, "cannot write %s", name);
	unlinkat(directory, draft, 0);
	return -1;
}

int state_update(struct container *container, json_t *changes, struct error *err)
{
	AUTO_FREE char *text = json_object_update_new(container->state, changes) < 0
				       ? NULL
				       : json_dumps(container->state, JSON_COMPACT);

	return text ? state_write_file(container->directory, STATE_FILE, text, err)
		    : fail(err, "cannot keep the container's state: a path is not UTF-8");
}

const char *state_text(const struct container *container, const char *name)
{
	return json_string_value(json_object_get(container->state, name));
}

uint64_t state_start_time(pid_t pid)
{
	char path[32], text[2 * KIB];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	const char *field =
		file_read_text(path, text, sizeof(text)) < 0 ? NULL : strrchr(text, ')');
	if (!field || strchr("ZX", field[2]))
		return 0;
	for (int i = 0; field && i <= FIELDS_BEFORE_START_TIME; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) + 1 : 0;
}

int state_open_shim(const struct container *container)
{
	pid_t pid = (pid_t)json_integer_value(json_object_get(container->state, "pid"));
	uint64_t start_time =
		(uint64_t)json_integer_value(json_object_get(container->state, "birth"));
	AUTO_CLOSE int shim = pid > 0 ? pidfd_open(pid, 0) : -1;

	return shim >= 0 && start_time && state_start_time(pid) == start_time ? fd_take(&shim) : -1;
}

const char *state_status(const struct container *container)
{
	AUTO_CLOSE int shim = state_open_shim(container);

	return shim < 0 && json_object_get(container->state, "pid")
		       ? "stopped"
		       : state_text(container, "status") ?: "creating";
}

int state_expect(const struct container *container, const char *wanted, struct error *err)
{
	const char *status = state_status(container);

	if (strstr(wanted, status))
		return 0;
	/* Managers recognise a stopped container by the text of the message. */
	return fail_as(err, VMM_ERROR_STATE, "%sthe container %s is %s",
		       strcmp(status, "stopped") == 0 ? "container not running: " : "",
		       container->id, status);
}

json_t *state_describe(const struct container *container, const char *status)
{
	const json_t *state = container->state;

	status = status ?: state_status(container);
	return json_pack(
		"{ss ss ss sI sO? sO? sO? sO* ss sO*}", "ociVersion", OCI_VERSION, "id",
		container->id, "status", status, "pid",
		strcmp(status, "stopped") ? json_integer_value(json_object_get(state, "pid")) : 0,
		"bundle", json_object_get(state, "bundle"), "rootfs",
		json_object_get(state, "rootfs"), "created", json_object_get(state, "created"),
		"annotations", json_object_get(state, "annotations"), "owner", "", "sandbox",
		json_object_get(state, "sandbox"));
}

struct vmm_sandbox *state_open_sandbox(const struct container *container, struct error *err)
{
	const char *name = state_text(container, "sandbox");
	struct vmm_sandbox *sandbox = NULL;

	if (name)
		LIBVMM(err, vmm_open, name, log_warning, NULL, &sandbox);
	else
		(void)fail_as(err, VMM_ERROR_NOT_FOUND,
			      "the container %s only holds a pod, and has no guest", container->id);
	return sandbox;
}
