/* Snapshots, and forks, which are clones of a snapshot that never gets a name. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment.h"
#include "fd.h"
#include "rpc.h"
#include "snapshot.h"
#include "snapshot_protocol.h"
#include "text.h"
#include "tree.h"
#include "variable_names.h"

#define FORKS_AT_ONCE 16

static int take_snapshot(struct rpc *rpc, const struct vmm_sandbox *sandbox,
			 const struct snapshot_draft *draft, const char *name, unsigned flags,
			 struct error *err)
{
	return rpc_call(rpc,
			REQUEST(snapshot_request, api_address(sandbox), draft->hidden, name, flags),
			err);
}

int vmm_snapshot_create(struct vmm_sandbox *sandbox, const char *name, unsigned flags,
			struct vmm_error *error)
{
	AUTO_END_DRAFT struct snapshot_draft draft;
	AUTO_CLOSE_RPC struct rpc rpc;
	struct error err;

	rpc_init(&rpc, sandbox->listener);
	if (snapshot_begin_draft(&draft, name ?: "", &err) < 0 ||
	    take_snapshot(&rpc, sandbox, &draft, name, flags & VMM_SNAPSHOT_DISK_ONLY, &err) < 0)
		return api_result(-1, &err, error);
	return api_result(snapshot_publish(&draft, name, &err), &err, error);
}

int vmm_snapshot_remove(const char *name, struct vmm_error *error)
{
	struct error err;

	return api_result(snapshot_remove(name, &err), &err, error);
}

int snapshots_ask(struct request request, struct error *err)
{
	return rpc_run_helper(HELPER_SNAPSHOT, request, (struct api_listener){ 0 }, err);
}

int vmm_snapshot_verify(const char *name, struct vmm_error *error)
{
	struct error err;

	return api_result(snapshots_ask(REQUEST(verify_snapshot_request, name), &err), &err, error);
}

static int check_stream(int fd, struct error *err)
{
	return fd < 0 ? fail_as(err, VMM_ERROR_INVALID, "there is no such descriptor") : 0;
}

int vmm_snapshot_export(const char *name, int fd, struct vmm_error *error)
{

	struct error err;

	if (check_stream(fd, &err) < 0)
		return api_result(-1, &err, error);
	return api_result(
		snapshots_ask(REQUEST(export_snapshot_request, name, .fds.output = fd), &err), &err,
		error);
}

int vmm_snapshot_import(int fd, const char *name, const char *rootfs, struct vmm_error *error)
{
	AUTO_FREE char *absolute = rootfs ? tree_anchor(rootfs) : NULL;
	AUTO_END_DRAFT struct snapshot_draft draft;
	struct error err;

	if (snapshot_begin_draft(&draft, name ?: "", &err) < 0 || check_stream(fd, &err) < 0 ||
	    snapshots_ask(
		    REQUEST(import_snapshot_request, name, absolute ?: rootfs, { fd, draft.fd }),
		    &err) < 0)
		return api_result(-1, &err, error);
	return api_result(snapshot_publish(&draft, name, &err), &err, error);
}

struct listing {
	vmm_snapshot_fn *found;
	void *context;
};

static void measure(int directory, struct vmm_snapshot_info *info)
{
	AUTO_CLOSEDIR DIR *files = tree_list(directory, ".");
	struct stat status;

	for (const char *file; files && (file = tree_next(files));) {
		if (fstatat(directory, file, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		info->used_bytes += (uint64_t)status.st_blocks * DEV_BSIZE;
		info->unshared_bytes +=
			status.st_nlink == 1 ? (uint64_t)status.st_blocks * DEV_BSIZE : 0;
	}
}

static int list_one(void *context, int snapshots, const char *name, struct error *err)
{
	const struct listing *listing = context;
	struct vmm_snapshot_info info = { .size = sizeof(info), .name = name };
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	AUTO_CLOSE int directory = tree_open(snapshots, name);
	AUTO_FREE const char **names = NULL;
	char problem[TEXT_MESSAGE_BYTES] = "it ";

	if (directory < 0 || home_check_name("snapshot", name, err) < 0)
		return 0;
	if (checkpoint_load(directory, &saved, false, err) < 0) {
		text_append_escaped(problem, sizeof(problem), err->text, strlen(err->text));
		info.problem = problem;
	} else {
		info.sandbox = saved.record.config.name;
		info.labels = saved.record.config.labels;
		info.image = saved.record.config.image;
		info.rootfs = saved.record.config.rootfs;
		info.created_at_ms = saved.created_at_ms;
		info.disk_only = saved.disk_only;
		info.cpus = saved.cpus;
		info.memory_bytes = saved.memory_bytes;
		info.environment_with_values = saved.record.command.environment;
		names = variable_names(info.environment_with_values, NULL);
		info.variables = names;
		measure(directory, &info);
	}
	listing->found(listing->context, &info);
	return 0;
}

int vmm_snapshot_list(vmm_snapshot_fn *found, void *context, struct vmm_error *error)
{
	struct listing listing = { found, context };
	struct error err;

	return api_result(home_walk(HOME_SNAPSHOTS, list_one, &listing, &err), &err, error);
}

/* The names are checked first, so that a wrong one does not cost the parent a pause. */
static int check_names(const char *const *names, struct error *err)
{
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, err);

	if (sandboxes < 0)
		return -1;
	if (!names || !*names)
		return fail_as(err, VMM_ERROR_INVALID, "a fork needs a name for its child");
	FOR_EACH_TEXT (name, names) {
		if (home_check_name("sandbox", *name, err) < 0)
			return -1;
		records_free_name(*name);
		if (faccessat(sandboxes, *name, F_OK, 0) == 0)
			return record_refuse_duplicate(*name, err);
		for (const char *const *other = names; other < name; other++)
			if (strcmp(*other, *name) == 0)
				return fail_as(err, VMM_ERROR_INVALID,
					       "two children are to be called %s", *name);
	}
	return 0;
}

/* ERR gets the first failure. */
static int make_children(struct fork_request *request, const char *const *names,
			 struct api_listener listener, struct error *err)
{
	AUTO_FREE struct rpc *rpcs = calloc(FORKS_AT_ONCE, sizeof(*rpcs));
	struct error failure;
	size_t begun = 0;
	int result = 0;

	if (!rpcs)
		return fail(err, "out of memory");
	for (size_t done = 0; done < begun || (names[done] && result == 0);) {
		bool is_new = names[begun] && result == 0 && begun < done + FORKS_AT_ONCE;
		size_t index = is_new ? begun++ : done++;
		struct rpc *rpc = &rpcs[index % FORKS_AT_ONCE];

		request->config.name = names[index];
		if (is_new)
			rpc_init(rpc, listener);
		int step = is_new ? rpc_spawn(rpc, HELPER_SUPERVISOR,
					      REQUEST_OF(fork_request, request), &failure)
				  : rpc_finish(rpc, &failure);
		if (step < 0 || !is_new)
			rpc_close(rpc);
		if (step < 0 && result == 0) {
			*err = failure;
			result = fail_within(err, "cannot make the child %s: ", names[index]);
		}
	}
	return result;
}

static int fork_sandbox(const struct vmm_sandbox *sandbox, const char *const *names,
			struct fork_request *request, struct error *err)
{
	AUTO_END_DRAFT struct snapshot_draft draft;
	AUTO_CLOSE_RPC struct rpc rpc;
	struct vmm_config inherited = { 0 };
	struct environment selected;
	char children[256] = "";
	size_t size;

	rpc_init(&rpc, sandbox->listener);
	FOR_EACH_TEXT (name, names)
		text_append(children, sizeof(children), "%s%s", children[0] ? " " : "", *name);
	if (snapshot_begin_draft(&draft, NULL, err) < 0 ||
	    take_snapshot(&rpc, sandbox, &draft, children, SNAPSHOT_FOR_FORK, err) < 0)
		return -1;
	AUTO_FREE char *text = rpc_read_answer(&rpc, &size, err);
	if (!text)
		return -1;
	int result = fields_read(inheritance_fields, &inherited, text, size, err) < 0 ? -1 : 0;
	api_mark_empty_lists(&request->config);

	AUTO_FREE const char **variables = text_list_join(
		environment_select(&request->config, request->config.host_environment, &selected),
		inherited.host_environment);
	request->config.host_environment = variables;
	request->fds.checkpoint_directory = draft.fd;
	if (result == 0)
		result = variables ? make_children(request, names, sandbox->listener, err)
				   : fail(err, "out of memory");
	fields_free(inheritance_fields, &inherited);
	explicit_bzero(text, size);
	return result;
}

int vmm_fork(struct vmm_sandbox *sandbox, const char *const *names,
	     const struct vmm_config *changes, const struct vmm_command *defaults,
	     struct vmm_error *error)
{
	struct fork_request request = { 0 };
	struct error err;

	if ((changes && api_take(&request.config, sizeof(request.config), changes, &err) < 0) ||
	    (defaults && api_take(&request.command, sizeof(request.command), defaults, &err) < 0) ||
	    check_names(names, &err) < 0)
		return api_result(-1, &err, error);
	return api_result(fork_sandbox(sandbox, names, &request, &err), &err, error);
}
