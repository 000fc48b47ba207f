/* Finds, lists and follows the audit logs in the state directory. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api.h"
#include "clock.h"
#include "fd.h"
#include "text.h"

#define FOLLOW_PAUSE_MS 100

struct log {
	const char *name;
	char id[HOME_ID_LENGTH + 1];
	int sandboxes;
};

/* Puts the sandbox's name in NAME and returns its id, or NULL if FILE is not a log. */
static const char *split_file_name(const char *file, char name[NAME_MAX + 1])
{
	snprintf(name, NAME_MAX + 1, "%s", file);
	char *dot = text_cut_suffix(name, HOME_LOG_SUFFIX) ? strrchr(name, '.') : NULL;

	if (!dot || strlen(dot + 1) != HOME_ID_LENGTH)
		return NULL;
	*dot = '\0';
	return dot + 1;
}

/* Logs are visited in the order of their ids, so the last match is the latest sandbox. */
static int note_if_its_log(void *context, int logs, const char *file, struct error *err)
{
	struct log *log = context;
	char name[NAME_MAX + 1];
	const char *id = split_file_name(file, name);

	(void)logs;
	(void)err;
	if (id && strcmp(name, log->name) == 0)
		memcpy(log->id, id, HOME_ID_LENGTH);
	return 0;
}

static int find_id(struct log *log, struct error *err)
{
	struct record record;

	if (records_examine(log->sandboxes, log->name, &record, err) < 0 &&
	    err->code != VMM_ERROR_NOT_FOUND)
		return -1;
	snprintf(log->id, sizeof(log->id), "%s", record.id ?: "");
	record_free(&record);
	if (!log->id[0] && home_walk(HOME_LOGS, note_if_its_log, log, err) < 0)
		return -1;
	return log->id[0] ? 0
			  : fail_as(err, VMM_ERROR_NOT_FOUND,
				    "there is no sandbox %s, and no log of one; see `vmm ls`",
				    log->name);
}

static int open_log(struct log *log, struct error *err)
{
	AUTO_CLOSE int logs = find_id(log, err) < 0 ? -1 : home_open(HOME_LOGS, err);
	char name[NAME_MAX];

	if (logs < 0)
		return -1;
	snprintf(name, sizeof(name), "%s.%s" HOME_LOG_SUFFIX, log->name, log->id);
	int fd = openat(logs, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? fail_errno(err, "cannot open the log of %s", log->name) : fd;
}

int logs_open(const char *name, struct error *err)
{
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, err);

	return sandboxes < 0 ? -1 : open_log(&(struct log){ name, "", sandboxes }, err);
}

static bool is_running(const struct log *log)
{
	struct record record;
	struct error ignored;
	bool runs = record_examine(log->sandboxes, log->name, &record, &ignored) == 0 &&
		    (record_is_active(&record) || record.state == VMM_STATE_SLEEPING) &&
		    strcmp(record.id, log->id) == 0;

	record_free(&record);
	return runs;
}

/* A supervisor keeps the log locked until it has recorded the sandbox's removal. */
static bool is_locked(FILE *file)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fileno(file), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Returns 1 if the caller wants more lines. An unfinished line is left for the next call. */
static int pass_lines(FILE *file, vmm_event_fn *found, void *context, struct error *err)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	ssize_t size;

	while ((size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n') {
		line[size - 1] = '\0';
		if (!found(context, line))
			return 0;
	}
	if (ferror(file) || fseeko(file, -MAX(size, 0), SEEK_CUR) < 0)
		return fail_errno(err, "cannot read the log");
	return 1;
}

int vmm_logs(const char *name, unsigned flags, vmm_event_fn *found, void *context,
	     struct vmm_error *error)
{
	struct error err;
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, &err);
	struct log log = { name, "", sandboxes };
	int fd = sandboxes < 0 ? -1 : open_log(&log, &err);
	AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file) {
		if (fd >= 0)
			error_set(&err, errno, "cannot read the log");
		fd_close(&fd);
		return api_result(-1, &err, error);
	}
	for (;; poll(NULL, 0, FOLLOW_PAUSE_MS)) {
		/* Check before reading, so that its very last records are not missed. */
		bool will_grow = flags & VMM_LOGS_FOLLOW && (is_running(&log) || is_locked(file));
		int result = pass_lines(file, found, context, &err);

		if (result <= 0 || !will_grow)
			return api_result(result, &err, error);
	}
}

struct listing {
	vmm_log_fn *found;
	void *context;
};

static int list_one(void *context, int logs, const char *file, struct error *err)
{
	const struct listing *listing = context;
	char name[NAME_MAX + 1];
	struct vmm_log_info info = { .size = sizeof(info),
				     .name = name,
				     .id = split_file_name(file, name) };
	struct stat status;

	if (!info.id || home_check_name("sandbox", name, err) < 0 ||
	    fstatat(logs, file, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	info.written_at_ms = (uint64_t)status.st_mtim.tv_sec * MS_PER_S +
			     (uint64_t)status.st_mtim.tv_nsec / NS_PER_MS;
	listing->found(listing->context, &info);
	return 0;
}

int vmm_logs_list(vmm_log_fn *found, void *context, struct vmm_error *error)
{
	struct listing listing = { found, context };
	struct error err;

	return api_result(home_walk(HOME_LOGS, list_one, &listing, &err), &err, error);
}
