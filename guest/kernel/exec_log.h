/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What our kernels tell the agent of each program that starts. */
#pragma once

#include <linux/types.h>

/*
 * Programs are recorded while this file of /proc is open, and only one reader may have it open. A
 * read returns one record, without the unused end of its arguments, or fails with EAGAIN.
 */
#define EXEC_LOG_FILE "vmm-exec-log"

struct exec_record {
	__u64 time_ns; /* This is on the monotonic clock, and records come in its order. */
	__u32 pid, parent, uid;
	__u32 argument_bytes;
	__u32 is_cut; /* There were more arguments, and the last one here may lack its end. */
	char cgroup[64], path[512]; /* Each is cut to fit with its NUL. */
	char arguments[7 * 1024];   /* Each has a NUL. */
};
