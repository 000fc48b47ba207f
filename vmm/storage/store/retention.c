#include "retention.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "record.h"
#include "text.h"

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

static int judge_log(void *context, int logs, const char *file, struct error *err)
{
	const uint64_t *keep_ms = context;

	return is_older(logs, file, *keep_ms) && !is_in_use(file) ? remove_file(logs, file, err)
								  : 0;
}

static int judge_digest(void *context, int digests, const char *file, struct error *err)
{
	(void)context;
	return is_older(digests, file, RETENTION_DEFAULT_MS) ? remove_file(digests, file, err) : 0;
}

int retention_apply(uint64_t keep_ms, struct error *err)
{
	return home_walk(HOME_LOGS, judge_log, &keep_ms, err) < 0
		       ? -1
		       : home_walk(HOME_DIGESTS, judge_digest, NULL, err);
}
