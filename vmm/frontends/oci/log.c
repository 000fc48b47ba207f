#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "oci.h"

static struct {
	int fd;
	bool is_json;
} journal = { -1, false };

void log_open(const char *path, bool is_json)
{
	journal.fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;
	journal.is_json = is_json;
}

static void write_entry(const char *level, const char *message)
{
	char time[CLOCK_TEXT_BYTES];

	clock_format(clock_wall_ms(), time);
	json_auto_t *entry =
		json_pack("{ss so ss}", "level", level, "msg", json_text(message), "time", time);
	AUTO_FREE char *text = json_dumps(journal.is_json ? entry : json_object_get(entry, "msg"),
					  JSON_COMPACT | JSON_ENCODE_ANY | JSON_SAFELY);
	if (text && journal.is_json)
		dprintf(journal.fd, "%s\n", text);
	else if (text)
		dprintf(journal.fd, "time=\"%s\" level=%s msg=%s\n", time, level, text);
}

void log_error(const char *message)
{
	write_entry("error", message);
	say("%s", message);
}

void log_warning(void *context, const char *message)
{
	if (journal.fd < 0)
		say_warning(context, message);
	else
		write_entry("warning", message);
}
