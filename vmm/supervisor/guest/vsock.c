#include "vsock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text.h"
#include "unix_socket.h"

#define LONGEST_SUFFIX "_4294967295"
#define DIAL_TIMEOUT_MS 2000 /* a Linux guest gives up by then */
#define RETRY_MS 5

/* A path that is too long for an address is reached through *DIRECTORY, which must stay open. */
static int make_address(struct sockaddr_un *address, int *directory, const char *path,
			struct error *err)
{
	const size_t capacity = sizeof(address->sun_path) - strlen(LONGEST_SUFFIX);
	const char *slash = strrchr(path, '/');

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!path[0])
		return fail(err, "`--vsock` needs a path");
	if (text_append(address->sun_path, capacity, "%s", path))
		return 0;
	AUTO_FREE char *parent = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");
	*directory = parent ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	if (*directory < 0)
		return fail_errno(err, "cannot make the socket %s", path);
	if (!unix_address_at(address, *directory, slash ? slash + 1 : path) ||
	    strlen(address->sun_path) >= capacity)
		return fail(
			err,
			"the name of the socket %s is too long; keep its last part within 75 bytes",
			path);
	return 0;
}

void vsock_remove_stale(const char *path)
{
	AUTO_CLOSE int directory = -1;
	struct sockaddr_un address;
	struct error ignored;

	if (make_address(&address, &directory, path, &ignored) == 0)
		unix_remove_if_stale(&address);
}

void vsock_init(struct vsock *vsock, struct monitor *monitor)
{
	vsock->monitor = monitor;
	vsock->listener = vsock->directory = -1;
}

int vsock_listen(struct vsock *vsock, const char *path, struct error *err)
{
	if (!path)
		return 0;
	if (make_address(&vsock->address, &vsock->directory, path, err) < 0)
		return -1;
	unix_remove_if_stale(&vsock->address);
	vsock->listener = unix_listen(&vsock->address, SOCK_STREAM);
	if (vsock->listener >= 0)
		return 0;
	return errno == EADDRINUSE
		       ? fail(err, "the socket %s is in use, or is some other file", path)
		       : fail_errno(err, "cannot make the socket %s", path);
}

void vsock_close(struct vsock *vsock)
{
	if (vsock->listener >= 0)
		unlink(vsock->address.sun_path);
	fd_close(&vsock->listener);
	fd_close(&vsock->directory);
	while (vsock->caller_count)
		fd_close(&vsock->callers[--vsock->caller_count].socket);
}

/* Returns whether the guest got its answer. */
static bool try_dial(const struct vsock *vsock, struct vsock_dial dial)
{
	struct sockaddr_un address = vsock->address;
	int fd = -1;

	if (vsock->listener >= 0) {
		text_append(address.sun_path, sizeof(address.sun_path), "_%u", dial.port);
		fd = unix_connect(&address, SOCK_STREAM | SOCK_NONBLOCK);
		if (fd < 0 && errno == EAGAIN && clock_now_ns() < dial.deadline_ns)
			return false;
	}
	monitor_send(vsock->monitor,
		     (struct monitor_request){ .kind = MONITOR_ANSWER, .id = dial.id }, fd);
	return true;
}

void vsock_dial(struct vsock *vsock, uint32_t id, uint32_t port)
{
	bool may_wait = vsock->dial_count < VSOCK_MAX_WAITING;
	struct vsock_dial dial = { id, port, may_wait ? clock_after_ms(DIAL_TIMEOUT_MS) : 0 };

	if (!try_dial(vsock, dial))
		vsock->dials[vsock->dial_count++] = dial;
}

void vsock_watch(struct vsock *vsock, struct pollset *set)
{
	bool paused = vsock->pause_until_ns && clock_now_ns() < vsock->pause_until_ns;
	bool has_room = vsock->caller_count < VSOCK_MAX_WAITING && !vsock->monitor->jail.queued;

	pollset_add(set, has_room && !paused ? vsock->listener : -1, POLLIN, &vsock->has_caller);
	for (size_t i = 0; i < vsock->caller_count; i++)
		pollset_add(set, vsock->callers[i].socket, POLLIN, &vsock->callers[i].ready);
	if (paused || vsock->dial_count)
		pollset_add_deadline(set, clock_after_ms(RETRY_MS));
}

static void connect_caller(const struct vsock *vsock, struct vsock_caller *caller)
{
	static const char verb[] = "CONNECT ";
	uint64_t port;

	caller->line[strcspn(caller->line, "\r\n")] = '\0';
	if (strncasecmp(caller->line, verb, strlen(verb)) == 0 &&
	    text_to_number(caller->line + strlen(verb), UINT32_MAX, &port))
		monitor_send(vsock->monitor,
			     (struct monitor_request){ .kind = MONITOR_CALL,
						       .guest_port = (uint32_t)port },
			     fd_take(&caller->socket));
}

/* Returns true if the line is unfinished. It reads single bytes, since the rest is the guest's. */
static bool read_line(const struct vsock *vsock, struct vsock_caller *caller)
{
	for (size_t used = strlen(caller->line); used + 1 < sizeof(caller->line); used++) {
		ssize_t size = read(caller->socket, &caller->line[used], 1);

		if (size < 0 && errno == EAGAIN)
			return true;
		if (caller->line[used] == '\n')
			connect_caller(vsock, caller);
		if (caller->line[used] == '\n' || !caller->line[used])
			break;
	}
	fd_close(&caller->socket);
	return false;
}

static void accept_callers(struct vsock *vsock)
{
	while (vsock->caller_count < VSOCK_MAX_WAITING) {
		int fd = accept4(vsock->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		/* With no descriptor to spare, the listener stays readable and we would spin. */
		if (fd < 0 && errno != EAGAIN)
			vsock->pause_until_ns = clock_after_ms(RETRY_MS);
		if (fd < 0)
			return;
		vsock->callers[vsock->caller_count++] =
			(struct vsock_caller){ .socket = fd, .ready = true };
	}
}

void vsock_pump(struct vsock *vsock)
{
	size_t kept = 0;

	if (vsock->has_caller)
		accept_callers(vsock);
	for (size_t i = 0; i < vsock->caller_count; i++)
		if (!vsock->callers[i].ready || read_line(vsock, &vsock->callers[i]))
			vsock->callers[kept++] = vsock->callers[i];
	vsock->caller_count = kept;

	kept = 0;
	for (size_t i = 0; i < vsock->dial_count; i++)
		if (!try_dial(vsock, vsock->dials[i]))
			vsock->dials[kept++] = vsock->dials[i];
	vsock->dial_count = kept;
}
