#include "sinks.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "seal.h"
#include "text.h"
#include "tree.h"
#include "unix_socket.h"

#define TIMEOUT_MS 5000 /* Nothing may happen off the record, so the whole supervisor waits. */
#define SYSLOG_SOCKET "/dev/log"
#define SYSLOG_BYTES (8 * KIB) /* This is rsyslog's limit on a message. */

/* Such a path means a descriptor of the caller's, and the supervisor would open its own. */
static bool names_descriptor(const char *path)
{
	return text_after(path, "/dev/std") || text_after(path, "/dev/fd/") ||
	       text_after(path, "/proc/self/");
}

char *sinks_spell_out(const char *url, struct error *err)
{
	static const char *const kinds[] = { "file", "unix", "syslog" };

	FOR_EACH (kind, kinds) {
		const char *rest = text_after(url, *kind);
		const char *path =
			rest && *rest ? text_after(rest, "://") ?: text_after(rest, ":") : rest;
		bool is_syslog = strcmp(*kind, "syslog") == 0;
		char *spelt;

		if (!path || (!*path && !is_syslog) ||
		    (*path && *path != '/' && text_after(rest, "://")))
			continue;
		if (names_descriptor(path)) {
			error_set(
				err, 0,
				"`--audit-sink` '%s' would end with this command; name a file, or "
				"use `vmm audit show --follow`",
				url);
			return NULL;
		}
		path = *path ? path : SYSLOG_SOCKET;
		AUTO_FREE char *absolute = *path == '/' ? strdup(path) : tree_anchor(path);
		if (absolute && asprintf(&spelt, "%s:%s", *kind, absolute) >= 0)
			return spelt;
		error_set(err, errno, "cannot use the audit sink %s", url);
		return NULL;
	}
	error_set(err, 0, "`--audit-sink` '%s' is not file:PATH, unix:PATH, syslog or syslog:PATH",
		  url);
	return NULL;
}

/* Connects through a descriptor, since the path may be too long for a socket address. */
static int dial(const char *path)
{
	AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (file < 0)
		return -1;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
	int socket = unix_connect(&address, SOCK_STREAM | SOCK_NONBLOCK);
	return socket < 0 && errno == EPROTOTYPE
		       ? unix_connect(&address, SOCK_DGRAM | SOCK_NONBLOCK)
		       : socket;
}

static int open_sink(struct audit_sink *sink, const char *url)
{
	const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	const char *path = strchrnul(url, '/');

	if (!sink->is_open)
		sink->fd = text_after(url, "file:") ? open(path, flags, 0600) : dial(path);
	sink->is_open = sink->fd >= 0;
	return sink->fd;
}

int sinks_open(struct sinks *sinks, const char *const *urls, struct error *err)
{
	for (size_t i = 0; urls && urls[i] && i < SINKS_MAX; i++)
		if (open_sink(&sinks->items[i], urls[i]) < 0)
			return fail_errno(err, "cannot open the audit sink %s", urls[i]);
	return 0;
}

static int write_in_time(const struct audit_sink *sink, const char *bytes, size_t size)
{
	uint64_t deadline_ns = clock_after_ms(sink->has_stalled ? 0 : TIMEOUT_MS), now_ns;

	for (ssize_t count; size; bytes += count, size -= (size_t)count) {
		count = write(sink->fd, bytes, size);
		if (count >= 0)
			continue;
		if (errno != EAGAIN)
			return -1;
		count = 0;
		errno = ETIMEDOUT;
		if ((now_ns = clock_now_ns()) >= deadline_ns)
			return -1;
		poll(&(struct pollfd){ .fd = sink->fd, .events = POLLOUT }, 1,
		     (int)((deadline_ns - now_ns) / NS_PER_MS) + 1);
	}
	return 0;
}

/* A line that is too long for one message loses its middle, and keeps its seal. */
static int write_line(const struct audit_sink *sink, bool is_syslog, const char *line, size_t size)
{
	char message[SYSLOG_BYTES] = "";
	const size_t room = sizeof(message) - 2 * (size_t)SEAL_MAX_BYTES;

	if (!is_syslog && write_in_time(sink, line, size) == 0)
		return 0;
	if (!is_syslog && errno != EMSGSIZE)
		return -1;
	if (is_syslog)
		text_append(message, sizeof(message), "<%d>vmm[%d]: ", LOG_AUTHPRIV | LOG_INFO,
			    getpid());
	text_append(message, sizeof(message), "%.*s", (int)MIN(size, room), line);
	size_t end = MIN(size - MIN(size, room), SEAL_MAX_BYTES);
	text_append(message, sizeof(message), "%s%.*s", size > room + end ? " ... " : "", (int)end,
		    line + size - end);
	return write_in_time(sink, message, strlen(message));
}

static int send_to(struct audit_sink *sink, const char *url, const char *line, size_t size)
{
	for (bool may_retry = sink->is_open; open_sink(sink, url) >= 0; may_retry = false) {
		int result = write_line(sink, text_after(url, "syslog:"), line, size);

		sink->has_stalled = result < 0 && errno == ETIMEDOUT;
		if (result == 0)
			return 0;
		fd_close(&sink->fd);
		sink->is_open = false;
		/* Its server may have been restarted. */
		if (!may_retry || sink->has_stalled || text_after(url, "file:"))
			break;
	}
	return -1;
}

int sinks_send(struct sinks *sinks, const char *const *urls, const char *line, size_t size,
	       struct error *err)
{
	int result = 0;

	for (size_t i = 0; urls && urls[i] && i < SINKS_MAX; i++)
		if (send_to(&sinks->items[i], urls[i], line, size) < 0)
			result = fail_errno(err, "cannot write to the audit sink %s", urls[i]);
	return result;
}
