/*
 * Linux sizes many limits by its memory, and leaves others for an init to raise. These are at least
 * what a Docker container gets on a distribution's kernel. Memory is the real bound on all of them.
 */
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "exec_log.h"
#include "fd.h"
#include "setup.h"
#include "text.h"

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/enabled"
#define RESERVE "/proc/sys/vm/min_free_kbytes"

static const struct {
	const char *name, *value;
} sysctls[] = {
	{ "fs.file-max", "9223372036854775807" },
	{ "fs.inotify.max_user_watches", "1048576" },
	{ "kernel.pid_max", "4194304" },
	{ "net.ipv4.ip_unprivileged_port_start", "0" },
	{ "net.ipv4.ping_group_range", "0 2147483647" },
	{ "vm.max_map_count", "1048576" },
	/* This one is no limit. It would wake an idle guest twice a second. */
	{ "vm.compaction_proactiveness", "0" },
};

static const struct {
	__rlimit_resource_t resource;
	rlim_t value;
} resources[] = {
	{ RLIMIT_NOFILE, 1048576 },
	{ RLIMIT_NPROC, RLIM_INFINITY },
	{ RLIMIT_SIGPENDING, 1048576 },
};

int limits_set_sysctl(const char *name, const char *value)
{
	char path[PATH_MAX] = "/proc/sys/";
	bool has_slashes = name[strcspn(name, "./")] == '/';

	text_append(path, sizeof(path), "%s", name);
	for (char *dot; !has_slashes && (dot = strchr(path, '.'));)
		*dot = '/';
	return file_write_text(path, value);
}

/* A kernel may lack any of them. One that the kernel's command line has set keeps that value. */
void limits_raise_sysctls(void)
{
	FOR_EACH (sysctl, sysctls) {
		char option[64] = "sysctl.";

		text_append(option, sizeof(option), "%s", sysctl->name);
		if (!parameter(option))
			limits_set_sysctl(sysctl->name, sysctl->value);
	}
}

/*
 * Linux turns huge pages off on a machine of 512 MiB or less, because it sets memory aside for
 * them. We turn them on without that. Another's kernel keeps the setting that it was built with.
 */
void limits_allow_huge_pages(void)
{
	char setting[64], reserve[32];

	if (parameter("transparent_hugepage") || access("/proc/" EXEC_LOG_FILE, F_OK) < 0 ||
	    file_read_text(HUGE_PAGES, setting, sizeof(setting)) < 0 ||
	    !strstr(setting, "[never]") || file_read_text(RESERVE, reserve, sizeof(reserve)) < 0)
		return;
	file_write_text(HUGE_PAGES, "madvise");
	file_write_text(RESERVE, reserve);
}

void limits_raise_resources(void)
{
	FOR_EACH (limit, resources)
		setrlimit(limit->resource, &(struct rlimit){ limit->value, limit->value });
}
