/* Checks a request that starts a task, and turns it into all that the task needs. */
#pragma once

#include <sys/uio.h>

#include "events.h"
#include "supervisor_protocol.h"

struct task_spec {
	struct iovec fields; /* The payload of its START frame. */
	char title[256];     /* What it runs, in a line that is safe to show. */
	enum event event;    /* What the log says of it, beside its id. */
	json_t *details;

	uint64_t timeout_ms, output_limit;
	uint32_t terminal; /* A wire_terminal(), or 0 for pipes. */
	size_t window_bytes;
	bool background, takes_input;
	bool is_agent_request, ends_by_input, is_endless; /* As in struct task. */
};

#define AUTO_FREE_SPEC __attribute__((cleanup(task_spec_free)))

enum command_mode {
	COMMAND_OF_RUN, /* Its variables, directory and user are the sandbox's defaults already. */
	COMMAND_FOREGROUND,
	COMMAND_BACKGROUND,
};

/* SPEC is zero, and must be freed even after a failure. DEFAULTS are the sandbox's. */
int task_spec_of_command(struct task_spec *spec, const struct vmm_command *command,
			 enum command_mode mode, const struct vmm_command *defaults,
			 struct error *err);
int task_spec_of_copy(struct task_spec *spec, const struct copy_request *request, bool is_inward,
		      const struct vmm_command *defaults, struct error *err);
int task_spec_of_file(struct task_spec *spec, const struct vmm_file_options *file,
		      const struct vmm_command *defaults, struct error *err);
int task_spec_of_dial(struct task_spec *spec, uint64_t port, const struct vmm_command *defaults,
		      struct error *err);
int task_spec_of_container_setup(struct task_spec *spec, const struct arrange_request *request,
				 struct error *err);

void task_spec_free(struct task_spec *spec);

int task_spec_check_environment(const char *const *environment, struct error *err);
