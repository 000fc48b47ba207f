#include "retention.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "record.h"
#include "text.h"

#define OPENING_BYTES 128

static bool is_older(int directory, const char *file, uint64_t age_ms)
{
	uint64_t now_ms = clock_wall_ms();
	struct stat status;

	return fstatat(directory, file, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(status.st_mode) && age_ms <= now_ms &&
	       status.st_mtim.tv_sec <= (time_t)((now_ms - age_ms) / MS_PER_S);
}

static int remove_file(int directory, const char *file, struct error *err)
{
	return unlinkat(directory, file, 0) < 0 && errno != ENOENT
		       ? fail_errno(err, "cannot remove %s from " HOME_IN_WORDS, file)
		       : 0;
}

/* A name that is not a log's, and a record that cannot be read, count as in use. */
static bool is_in_use(const char *file)
{
	struct error err;
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, &err);
	char name[NAME_MAX + 1] = "", *id;
	struct record record;

	text_append(name, sizeof(name), "%s", file);
	if (sandboxes < 0 || !text_cut_suffix(name, HOME_LOG_SUFFIX) ||
	    !(id = strrchr(name, '.')) || strlen(id + 1) != HOME_ID_LENGTH)
		return true;
	*id++ = '\0';
	if (record_examine(sandboxes, name, &record, &err) < 0)
		return err.code != VMM_ERROR_NOT_FOUND;
	bool is_its = !record.id || strcmp(record.id, id) == 0;
	record_free(&record);
	return is_its;
}

static bool is_format_1(int logs, const char *file)
{
	AUTO_CLOSE int fd = openat(logs, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char opening[OPENING_BYTES + 1] = "";

	return fd_read_at(fd, opening, OPENING_BYTES, 0) < 0 || strstr(opening, ",\"format\":1,");
}

static int judge_log(void *context, int logs, const char *file, struct error *err)
{
	const struct retention *retention = context;

	if (!is_older(logs, file, retention->keep_ms) || is_in_use(file) ||
	    (retention->spares_format_1 && is_format_1(logs, file)))
		return 0;
	return remove_file(logs, file, err);
}

static int judge_digest(void *context, int digests, const char *file, struct error *err)
{
	(void)context;
	return is_older(digests, file, RETENTION_DEFAULT.keep_ms) ? remove_file(digests, file, err)
								  : 0;
}

int retention_apply(struct retention retention, struct error *err)
{
	return home_walk(HOME_LOGS, judge_log, &retention, err) < 0
		       ? -1
		       : home_walk(HOME_DIGESTS, judge_digest, NULL, err);
}
