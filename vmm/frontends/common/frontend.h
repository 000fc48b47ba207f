/* Code that vmm-serve, vmm-mcp and vmm-oci share. They use libvmm only through vmm.h. */
#pragma once

#include "cli.h"

/* Parses the arguments that vmm has passed on. It exits after an error or --help. */
void frontend_parse(const char *name, char **words, struct invocation *invocation);

/* Returns the RESULT of a libvmm call. On failure it copies ERROR, with its code, to ERR. */
int frontend_check(int result, const struct vmm_error *error, struct error *err);

/* LIBVMM(err, vmm_sleep, sandbox) is vmm_sleep() with a struct error. */
#define LIBVMM(err, function, ...)                                            \
	({                                                                    \
		struct vmm_error error_;                                      \
		frontend_check(function(__VA_ARGS__, &error_), &error_, err); \
	})

#define AUTO_FREE_TASK __attribute__((cleanup(frontend_free_task)))
#define AUTO_CLOSE_FILE __attribute__((cleanup(frontend_close_file)))

static inline void frontend_free_task(struct vmm_task **task)
{
	vmm_task_free(*task);
}

static inline void frontend_close_file(struct vmm_file **file)
{
	vmm_file_close(*file);
}

/* These make CONFIG take its root and machine from elsewhere. Its limits and network stay. */
void frontend_choose_snapshot(struct vmm_config *config, const char *snapshot);
void frontend_choose_pool(struct vmm_config *config, const char *pool);

/* Adds COUNT random lower-case letters and digits. */
void frontend_append_random(char *name, size_t capacity, size_t count);
