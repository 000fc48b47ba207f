/* A monitor that has been taken over, in the real jail. It obeys the last word of --append. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control.h"
#include "filter.h"
#include "jail_child.h"
#include "machine.h"

static struct monitor_config config;

static bool is_asked_to(const char *act)
{
	return strcmp(strrchr(config.boot.command_line, ' ') + 1, act) == 0;
}

static void act(void)
{
	struct error err = { 0 };

	if (is_asked_to("open"))
		open("/", O_RDONLY);
	if (is_asked_to("socket"))
		socket(AF_UNIX, SOCK_STREAM, 0);
	if (is_asked_to("ioctl"))
		ioctl(config.fds[MONITOR_FD_KVM], KVM_CREATE_VM, 0);
	if (is_asked_to("babble"))
		jail_write("x", 1);
	if (is_asked_to("restart"))
		control_send(&(struct monitor_event){ .kind = MONITOR_READY });
	if (is_asked_to("hide"))
		close(JAIL_CONTROL_FD);
	if (is_asked_to("linger"))
		control_send(&(struct monitor_event){ .kind = MONITOR_STOPPED, .stop = 99 });
	if (is_asked_to("escape")) {
		memset(err.text, '\x1b', sizeof(err.text));
		jail_fail(&err);
	}
	for (int i = 0; is_asked_to("flood") && i < 1000; i++)
		control_dial(NULL, 0, 0, 0);
	while (is_asked_to("flood") &&
	       jail_read(&(struct monitor_request){ 0 }, sizeof(struct monitor_request), NULL, 0))
		control_dial(NULL, 0, 0, 0);
	while (is_asked_to("deaf"))
		control_dial(NULL, 0, 0, 0);
}

int main(void)
{
	struct monitor_event ready = { .kind = MONITOR_READY };
	struct error err;

	control_receive_config(&config);
	if (jail_enter(&(struct jail_limits){ .fds = 64, .threads = 1, .root = -1 }, &err) < 0 ||
	    jail_seal(filter_choose(true, false), &err) < 0)
		jail_fail(&err);
	control_send(&ready);
	act();
	for (;;)
		continue;
}
