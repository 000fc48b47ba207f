/* Turns a request into the payload of a START frame. */
#pragma once

#include <sys/uio.h>

#include "supervisor_protocol.h"

int command_check_environment(const char *const *environment, struct error *err);

/* FIELDS is to be freed, even on failure. */
int command_encode(const struct request *request, const struct vmm_command *defaults,
		   struct iovec *fields, struct error *err);

/* What the request runs, in a line that is safe to show. */
void command_describe(const struct request *request, char *text, size_t capacity);

static inline bool command_is_copy(const struct request *request)
{
	return request->kind == ORDER_COPY_IN || request->kind == ORDER_COPY_OUT;
}

static inline bool command_is_errand(const struct request *request)
{
	return request->kind == ORDER_FILE || request->kind == ORDER_DIAL ||
	       request->kind == ORDER_ARRANGE;
}

static inline bool command_is_background(const struct request *request)
{
	return request->kind == ORDER_EXEC_BACKGROUND || request->kind == ORDER_EXEC_ATTACHED;
}

/* Such as "read". The request has been encoded. */
const char *command_name_action(const struct request *request);
