/* A monitor that has been taken over, in the real jail. It obeys the last word of --append. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control.h"
#include "filter.h"
#include "message.h"

static struct monitor_config config;

static bool is_asked_to(const char *act)
{
	return strcmp(strrchr(config.boot.command_line, ' ') + 1, act) == 0;
}

static void act(void)
{
	struct monitor_event event = control_event(MONITOR_FAILED, "");

	if (is_asked_to("open"))
		open("/", O_RDONLY);
	if (is_asked_to("socket"))
		socket(AF_UNIX, SOCK_STREAM, 0);
	if (is_asked_to("ioctl"))
		ioctl(config.fds[MONITOR_FD_KVM], KVM_CREATE_VM, 0);
	if (is_asked_to("babble"))
		message_send(JAIL_CONTROL_FD, "x", 1, NULL, 0);
	if (is_asked_to("restart"))
		control_send(&(struct monitor_event){ .kind = MONITOR_READY }, STDIN_FILENO);
	if (is_asked_to("hide"))
		close(JAIL_CONTROL_FD);
	if (is_asked_to("linger"))
		control_send(&(struct monitor_event){ .kind = MONITOR_STOPPED, .stop = 99 }, -1);
	if (is_asked_to("escape")) {
		memset(event.text, '\x1b', sizeof(event.text));
		control_send(&event, -1);
	}
	while (is_asked_to("flood"))
		control_dial(NULL, 0, 0, 0);
}

int main(void)
{
	struct monitor_event ready = { .kind = MONITOR_READY };
	struct error err;
	int listener;

	if (control_receive_config(&config, &err) < 0 ||
	    jail_enter(&config.ticket, &(struct jail_limits){ 64, 1, 0, -1 }, &err) < 0 ||
	    filter_seal(&config.ticket, true, false, &listener, &err) < 0)
		return 1;
	ready.ready.layers = config.ticket.layers;
	control_send(&ready, listener);
	close(listener);
	act();
	for (;;)
		continue;
}
