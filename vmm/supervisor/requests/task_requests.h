/* The handlers of the requests that start a task, or are about one. */
#pragma once

#include "handler.h"

handler_fn handle_exec, handle_exec_background, handle_exec_attached, handle_copy,
	handle_copy_result, handle_file, handle_dial, handle_arrange, handle_attach, handle_feed,
	handle_signal;
