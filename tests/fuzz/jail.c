/*
 * Whatever a monitor sends, its supervisor gets checked events in their order, or ends it. Its
 * counters and its disks may hold anything too.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "disk_magic.h"
#include "fd.h"
#include "fuzz.h"
#include "jail_private.h"
#include "message.h"
#include "monitor.h"

static int child_socket;

__typeof__(jail_spawn) __wrap_jail_spawn;

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int __wrap_jail_spawn(const char *name, struct jail_process *process, struct error *err)
{
	int ends[2];

	make_sockets(SOCK_SEQPACKET, ends);
	*process = (struct jail_process){ .pidfd = -1, .control = ends[0] };
	child_socket = ends[1];
	return 0;
}

/* NOLINTEND(misc-unused-parameters) */

static void send_something(struct input *input)
{
	static const size_t sizes[] = { sizeof(struct jail_notice), sizeof(struct monitor_event),
					sizeof(struct jail_notice) + 1, 1 };
	uint64_t choice = take(input, 1);
	uint32_t words[sizeof(struct jail_notice)] = { 0 };
	struct iovec piece = take_piece(input);

	memset(words, choice & 16 ? '\x1b' : 0, sizeof(words));
	memcpy(words, piece.iov_base, MIN(piece.iov_len, sizeof(words)));
	if (choice & 4)
		words[0] = JAIL_NOTICE_MARK;
	WORKS(message_send(child_socket, words, sizes[choice & 3], &(int){ STDERR_FILENO },
			   (choice & 8) != 0));
}

static void check_event(const struct monitor_event *event, bool is_first)
{
	HOLDS(event->kind <= MONITOR_PAUSED && (event->kind == MONITOR_READY) == is_first);
	HOLDS(event->kind != MONITOR_STOPPED || event->stop <= MONITOR_KVM_ERROR);
	HOLDS(memchr(event->text, '\0', sizeof(event->text)) && !strchr(event->text, '\x1b'));
}

static int count_open_fds(void)
{
	int count = 0;

	for (int fd = 0; fd < 32; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void read_files(struct input input)
{
	AUTO_CLOSE int file = file_holding(take_rest(&input));
	struct traffic traffic = monitor_event_read_traffic(file);

	FOR_EACH (cause, traffic.write_errors)
		HOLDS(strerrordesc_np(*cause));
	HOLDS(disk_magic_check(file, false, &problem) >= disk_magic_check(file, true, &problem));
	disk_magic_needs_recovery(file);
}

void fuzz_one(struct input *input)
{
	struct monitor monitor = { 0 };
	struct monitor_event event;
	unsigned seals = 0, refusals = 0, events = 0;
	int fds_before = count_open_fds();

	read_files(*input);
	WORKS(monitor_spawn(&monitor, &problem));
	while (monitor.jail.is_running) {
		if (input->left)
			send_something(input);
		else
			fd_close(&child_socket);
		monitor.jail.has_message = true;
		monitor.jail.has_call = monitor.jail.listener >= 0;
		enum jail_event found = monitor_receive(&monitor, &event, &problem);
		HOLDS(found != JAIL_NOTHING && (found > 0) == monitor.jail.is_running);
		HOLDS(memchr(problem.text, '\0', sizeof(problem.text)));
		seals += found == JAIL_SEALED;
		refusals += found == JAIL_REFUSED;
		HOLDS(seals <= 1 && refusals <= JAIL_MAX_REFUSALS &&
		      monitor.jail.layers <= JAIL_ALL_LAYERS);
		HOLDS(found != JAIL_MESSAGE || seals);
		if (found == JAIL_MESSAGE)
			check_event(&event, !events++);
	}
	fd_close(&child_socket);
	HOLDS(count_open_fds() == fds_before);
}
