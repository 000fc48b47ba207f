/* The calls on a sandbox that its supervisor answers. */
#include <string.h>

#include "environment.h"
#include "fd.h"
#include "pool_use.h"
#include "tree.h"

static int make_handle(const char *name, const char *id, uint64_t jail,
		       struct api_listener listener, struct vmm_sandbox **made, struct error *err)
{
	struct vmm_sandbox *sandbox = malloc(sizeof(*sandbox));

	if (!sandbox)
		return fail(err, "out of memory");
	*sandbox = (struct vmm_sandbox){ .jail = jail, .listener = listener };
	snprintf(sandbox->name, sizeof(sandbox->name), "%.*s", HOME_NAME_MAX, name);
	snprintf(sandbox->id, sizeof(sandbox->id), "%.*s", HOME_ID_LENGTH, id ?: "");
	*made = sandbox;
	return 0;
}

static int start_supervisor(struct create_request *request, struct rpc *rpc, struct error *err)
{
	if (images_provide(&request->config, err) < 0 ||
	    rpc_spawn(rpc, HELPER_SUPERVISOR, REQUEST_OF(create_request, request), err) < 0)
		return -1;
	do
		if (rpc_receive(rpc, err) < 0)
			return -1;
	while (rpc->reply.kind != REPLY_ACCEPTED);
	helper_reap(&rpc->helper);
	return 0;
}

static int create(struct create_request *request, struct vmm_sandbox **created, struct error *err)
{
	struct vmm_config *config = &request->config;
	struct api_listener listener = { config->warn, config->warn_context };
	AUTO_CLOSE_RPC struct rpc rpc;
	const char *id = rpc.reply.text;
	AUTO_END_POOL_USE struct pool_use pool;
	struct environment selected;

	rpc_init(&rpc, listener);
	if (pool_use_begin(&pool, config, &request->command, FOR_CREATE, err) < 0)
		return -1;
	config->host_environment = environment_select(config, config->host_environment, &selected);
	records_free_name(config->name);
	const struct claim_request claim = { .config = *config,
					     .command = request->command,
					     .fds = TASK_FDS_NONE };
	int claimed = pool_use_claim(&pool, claim, &rpc, err);
	if (claimed < 0 || (!claimed && start_supervisor(request, &rpc, err) < 0) ||
	    make_handle(id + HOME_ID_LENGTH + 1, id, config->jail, listener, created, err) < 0 ||
	    rpc_finish(&rpc, err) < 0)
		return -1;
	pool_use_refill(&pool);
	return 0;
}

int vmm_create(const struct vmm_config *config, const struct vmm_command *defaults,
	       struct vmm_sandbox **created, struct vmm_error *error)
{
	struct create_request request = { 0 };
	struct error err;

	*created = NULL;
	if (api_take(&request.config, sizeof(request.config), config, &err) == 0 &&
	    (!defaults ||
	     api_take(&request.command, sizeof(request.command), defaults, &err) == 0) &&
	    create(&request, created, &err) == 0)
		return 0;
	vmm_close(*created);
	*created = NULL;
	return api_result(-1, &err, error);
}

int vmm_open(const char *name, vmm_warn_fn *warn, void *warn_context, struct vmm_sandbox **opened,
	     struct vmm_error *error)
{
	struct record record;
	struct error err;
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, &err);

	*opened = NULL;
	if (sandboxes < 0 || records_examine(sandboxes, name, &record, &err) < 0)
		return api_result(-1, &err, error);
	int result = make_handle(name, record.id, record.config.jail,
				 (struct api_listener){ warn, warn_context }, opened, &err);
	record_free(&record);
	return api_result(result, &err, error);
}

void vmm_close(struct vmm_sandbox *sandbox)
{
	free(sandbox);
}

/* Makes a request whose only answer is success or failure. */
static int ask(struct vmm_sandbox *sandbox, struct request request, struct vmm_error *error)
{
	AUTO_CLOSE_RPC struct rpc rpc;
	struct error err;

	rpc_init(&rpc, sandbox->listener);

	return api_result(rpc_call(&rpc, request, &err), &err, error);
}

int vmm_start(struct vmm_sandbox *sandbox, struct vmm_error *error)
{
	return vmm_wake(sandbox, 0, error);
}

int vmm_sleep(struct vmm_sandbox *sandbox, struct vmm_error *error)
{
	return ask(sandbox, REQUEST(sleep_request, api_address(sandbox)), error);
}

int vmm_wake(struct vmm_sandbox *sandbox, unsigned flags, struct vmm_error *error)
{
	struct start_request request = { api_address(sandbox), .flags = flags };
	struct environment selected;
	struct record record;
	struct error ignored;
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, &ignored);

	/* If the record cannot be read, the supervisor has the better error. */
	if (sandboxes >= 0 && record_examine(sandboxes, sandbox->name, &record, &ignored) == 0) {
		request.host_environment = environment_select(&record.config, NULL, &selected);
		record_free(&record);
	}
	return ask(sandbox, REQUEST_OF(start_request, &request), error);
}

int vmm_stop(struct vmm_sandbox *sandbox, uint64_t grace_ms, struct vmm_error *error)
{
	return ask(sandbox, REQUEST(stop_request, api_address(sandbox), grace_ms), error);
}

void api_mark_empty_lists(struct vmm_config *config)
{
	static const char *const none[] = { "none", NULL };
	const char *const **lists[] = { &config->allow, &config->publish, &config->ceiling };

	FOR_EACH (list, lists)
		if (**list && !***list)
			**list = none;
}

int vmm_update(struct vmm_sandbox *sandbox, const struct vmm_config *changes,
	       struct vmm_error *error)
{
	struct update_request request = { .to = api_address(sandbox) };
	struct environment selected;
	struct error err;

	if (api_take(&request.config, sizeof(request.config), changes, &err) < 0)
		return api_result(-1, &err, error);
	if (request.config.name && strcmp(request.config.name, sandbox->name) != 0)
		return api_result(fail_as(&err, VMM_ERROR_INVALID, "a sandbox cannot be renamed"),
				  &err, error);
	/* The supervisor has another working directory, so it needs an absolute path. */
	const char *rootfs = request.config.rootfs;
	AUTO_FREE char *absolute = rootfs && rootfs[0] != '/' ? tree_anchor(rootfs) : NULL;
	if (rootfs && rootfs[0] != '/' && !absolute)
		return api_result(
			fail_as(&err, VMM_ERROR_INVALID, "cannot find the root %s", rootfs), &err,
			error);
	request.config.rootfs = absolute ?: rootfs;
	api_mark_empty_lists(&request.config);
	request.config.name = NULL;
	request.config.host_environment =
		environment_select(&request.config, request.config.host_environment, &selected);
	return ask(sandbox, REQUEST_OF(update_request, &request), error);
}

int vmm_remove(struct vmm_sandbox *sandbox, unsigned flags, struct vmm_error *error)
{
	return ask(sandbox, REQUEST(remove_request, api_address(sandbox), flags), error);
}

int vmm_tether(struct vmm_sandbox *sandbox, int *fd, struct vmm_error *error)
{
	AUTO_CLOSE_RPC struct rpc rpc;
	struct error err;

	rpc_init(&rpc, sandbox->listener);
	bool is_tied =
		rpc_connect(&rpc, REQUEST(tether_request, api_address(sandbox)), &err) == 0 &&
		rpc_receive(&rpc, &err) == 0;
	*fd = is_tied ? fd_take(&rpc.helper.socket) : -1;
	return api_result(*fd, &err, error);
}

int vmm_kill(struct vmm_sandbox *sandbox, uint64_t id, int signal, struct vmm_error *error)
{
	return ask(sandbox, REQUEST(signal_request, api_address(sandbox), id, (uint64_t)signal),
		   error);
}

int vmm_exec_background(struct vmm_sandbox *sandbox, const struct vmm_command *command,
			uint64_t *id, struct vmm_error *error)
{
	struct exec_background_request request = { .to = api_address(sandbox) };
	AUTO_CLOSE_RPC struct rpc rpc;
	struct error err;

	rpc_init(&rpc, sandbox->listener);

	if (api_take(&request.command, sizeof(request.command), command, &err) < 0 ||
	    rpc_connect(&rpc, REQUEST_OF(exec_background_request, &request), &err) < 0 ||
	    rpc_receive(&rpc, &err) < 0)
		return api_result(-1, &err, error);
	*id = rpc.reply.value;
	return api_result(rpc_finish(&rpc, &err), &err, error);
}

/* Returns the text of the answer, to be freed, or NULL. */
static char *ask_for_text(struct vmm_sandbox *sandbox, struct request request, size_t *size,
			  struct error *err)
{

	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, sandbox->listener);

	return rpc_call(&rpc, request, err) < 0 ? NULL : rpc_read_answer(&rpc, size, err);
}

static int fail_to_parse(struct error *err, struct vmm_error *error)
{
	return api_result(fail_within(err, "cannot parse the supervisor's answer: "), err, error);
}

int vmm_list_tasks(struct vmm_sandbox *sandbox, vmm_task_fn *found, void *context,
		   struct vmm_error *error)
{
	struct error err;
	size_t size;
	AUTO_FREE char *text = ask_for_text(
		sandbox, REQUEST(list_tasks_request, api_address(sandbox)), &size, &err);

	if (!text)
		return api_result(-1, &err, error);
	for (size_t at = 0; at < size;) {
		struct vmm_task_info info = { .size = sizeof(info) };
		ssize_t taken = fields_read(task_info_fields, &info, text + at, size - at, &err);

		if (taken < 0)
			return fail_to_parse(&err, error);
		found(context, &info);
		at += (size_t)taken;
	}
	return 0;
}

int vmm_stats(struct vmm_sandbox *sandbox, struct vmm_stats *stats, struct vmm_error *error)
{
	struct vmm_stats ours = { 0 };
	struct error err;
	size_t size;
	AUTO_FREE char *text =
		ask_for_text(sandbox, REQUEST(stats_request, api_address(sandbox)), &size, &err);

	if (!text)
		return api_result(-1, &err, error);
	if (fields_read(stats_fields, &ours, text, size, &err) < 0)
		return fail_to_parse(&err, error);
	api_give(stats, &ours, sizeof(ours));
	return 0;
}

static int copy_files(struct vmm_sandbox *sandbox, const struct request_type *type,
		      const struct vmm_copy *copy, struct vmm_error *error)
{
	struct copy_request request = { api_address(sandbox), .jail = sandbox->jail,
					.fds = TASK_FDS_NONE };
	struct error err;
	int result =
		api_take(&request.copy, sizeof(request.copy), copy, &err)
			?: rpc_run_helper(HELPER_COPY, (struct request){ type, .body = &request },
					  sandbox->listener, &err);

	return api_result(result, &err, error);
}

int vmm_copy_in(struct vmm_sandbox *sandbox, const struct vmm_copy *copy, struct vmm_error *error)
{
	return copy_files(sandbox, &copy_in_request_type, copy, error);
}

int vmm_copy_out(struct vmm_sandbox *sandbox, const struct vmm_copy *copy, struct vmm_error *error)
{
	return copy_files(sandbox, &copy_out_request_type, copy, error);
}
