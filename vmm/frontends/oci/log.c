/* The --log file, in runc's formats, which managers read to learn why a command failed. */
#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "oci.h"

static struct {
	int fd;
	bool is_json;
} log_file = { -1, false };

void log_open(const char *path, bool is_json)
{
	log_file.fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;
	log_file.is_json = is_json;
}

static void write_entry(const char *level, const char *message)
{
	char time[CLOCK_TEXT_BYTES];

	clock_format(clock_wall_ms(), time);
	json_auto_t *entry =
		json_pack("{ss so ss}", "level", level, "msg", json_text(message), "time", time);
	AUTO_FREE char *text = json_dumps(log_file.is_json ? entry : json_object_get(entry, "msg"),
					  JSON_COMPACT | JSON_ENCODE_ANY | JSON_SAFELY);
	if (text && log_file.is_json)
		dprintf(log_file.fd, "%s\n", text);
	else if (text)
		dprintf(log_file.fd, "time=\"%s\" level=%s msg=%s\n", time, level, text);
}

void log_error(const char *message)
{
	write_entry("error", message);
	say("%s", message);
}

void log_warning(void *context, const char *message)
{
	if (log_file.fd < 0)
		say_warning(context, message);
	else
		write_entry("warning", message);
}
