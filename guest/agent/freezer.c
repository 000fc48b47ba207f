/*
 * The root cgroup cannot be frozen, so each of its children is. There is no need to wait for that:
 * once the write to cgroup.freeze returns, a process that is still in the kernel stops on its way
 * out.
 */
#include "freezer.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup.h"
#include "fd.h"
#include "text.h"
#include "tree.h"

/*
 * The cgroup for programs that were in the root cgroup, such as an init that does not use cgroups.
 */
#define OTHERS CGROUP_ROOT "/vmm-others"
#define MAX_ROUNDS 8 /* Programs can fork and make cgroups until they are frozen. */
#define MAX_NAMES 12

/* The cgroup.freeze files that we have set. Those that the guest has set itself stay set. */
static const char *const *frozen;

/* The kernel's threads and zombies have no executable, and the agent's own workers have ours. */
static bool is_program(const char *pid)
{
	static char own[64];
	char path[NAME_MAX + 16], executable[sizeof(own)] = "";

	if (!own[0] && readlink("/proc/self/exe", own, sizeof(own) - 1) < 0)
		return false;
	snprintf(path, sizeof(path), "/proc/%s/exe", pid);
	return readlink(path, executable, sizeof(executable) - 1) > 0 &&
	       strcmp(executable, own) != 0;
}

/* Scripts that set up Docker move all of the root's processes, and we must not freeze ourselves. */
static int leave_others_cgroups(void)
{
	char text[256];

	if (file_read_text("/proc/self/cgroup", text, sizeof(text)) < 0)
		return -1;
	if (strstr(text, "0::/\n") || strstr(text, "0::/" CGROUP_AGENT "\n"))
		return 0;
	return file_write_text(CGROUP_ROOT "/cgroup.procs", "0");
}

/* These two return how many things they found to do, or -1. */

static int empty_root(void)
{
	AUTO_FCLOSE FILE *members = fopen(CGROUP_ROOT "/cgroup.procs", "re");
	int count = 0;

	for (char pid[16]; members && fscanf(members, "%15s", pid) == 1;) {
		if (!is_program(pid))
			continue;
		mkdir(OTHERS, 0755);
		file_write_text(OTHERS "/cgroup.procs", pid);
		count++;
	}
	return members ? count : -1;
}

static int freeze_children(void)
{
	AUTO_CLOSEDIR DIR *root = opendir(CGROUP_ROOT);
	struct error ignored;
	int count = 0;

	for (const struct dirent *entry; root && (entry = readdir(root));) {
		char *path, state[4];

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") || !strcmp(entry->d_name, CGROUP_AGENT))
			continue;
		if (asprintf(&path, CGROUP_ROOT "/%s/cgroup.freeze", entry->d_name) < 0)
			return -1;
		bool is_frozen = file_read_text(path, state, sizeof(state)) >= 0 && state[0] == '1';
		count += !is_frozen;
		if (is_frozen || text_list_append(&frozen, path, &ignored) < 0)
			free(path);
		else
			file_write_text(path, "1");
	}
	return root ? count : -1;
}

static bool repeat_until_done(int (*step)(void))
{
	int count = 1;

	for (int round = 0; round < MAX_ROUNDS && count > 0; round++)
		count = step();
	return count == 0;
}

bool freezer_freeze(void)
{
	if (leave_others_cgroups() < 0)
		return false;
	bool is_empty = repeat_until_done(empty_root);
	return repeat_until_done(freeze_children) && is_empty;
}

void freezer_thaw(void)
{
	FOR_EACH_TEXT (path, frozen) {
		file_write_text(*path, "0");
		free((char *)*path);
	}
	free((void *)frozen);
	frozen = NULL;
}

void freezer_name_programs(char *text, size_t capacity)
{
	AUTO_CLOSEDIR DIR *processes = opendir("/proc");
	struct {
		char text[17];
		unsigned count;
	} names[MAX_NAMES + 1] = { 0 }; /* The last entry counts all that do not fit. */

	for (const char *pid; processes && (pid = tree_next(processes));) {
		char path[NAME_MAX + 16], name[sizeof(names->text)];
		size_t i = 0;

		snprintf(path, sizeof(path), "/proc/%s/comm", pid);
		if (*pid < '1' || *pid > '9' || !is_program(pid) ||
		    file_read_text(path, name, sizeof(name)) < 0)
			continue;
		text_cut_suffix(name, "\n");
		while (i < MAX_NAMES && names[i].count && strcmp(names[i].text, name) != 0)
			i++;
		memcpy(names[i].text, name, sizeof(name));
		names[i].count++;
	}
	text[0] = '\0';
	for (size_t i = 0; i < MAX_NAMES && names[i].count; i++) {
		text_append(text, capacity, "%s%s", i ? ", " : "",
			    names[i].text[0] ? names[i].text : "?");
		if (names[i].count > 1)
			text_append(text, capacity, " (%u)", names[i].count);
	}
	if (names[MAX_NAMES].count)
		text_append(text, capacity, " and %u more", names[MAX_NAMES].count);
}
