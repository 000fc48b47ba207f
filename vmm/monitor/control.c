#include "control.h"

#include <string.h>

#include "jail_child.h"

void control_receive_config(struct monitor_config *config)
{
	int received[MONITOR_FD_COUNT], *next = received;

	jail_begin(config, sizeof(*config), received, ARRAY_LEN(received));
	FOR_EACH (fd, config->fds)
		if (*fd >= 0)
			*fd = *next++;
}

int control_await(enum monitor_request_kind kind, struct monitor_request *request, int *fd,
		  struct error *err)
{
	if (!jail_read(request, sizeof(*request), fd, fd != NULL) || request->kind != kind)
		return fail(err, "the monitor got no request to start");
	return 0;
}

void control_set_text(struct monitor_event *event, const char *text)
{
	memcpy(event->text, text, strnlen(text, sizeof(event->text) - 1));
}

struct monitor_event control_event(enum monitor_event_kind kind, const char *text)
{
	struct monitor_event event = { .kind = kind };

	control_set_text(&event, text);
	return event;
}

void control_send(const struct monitor_event *event)
{
	jail_write(event, sizeof(*event));
}

void control_dial(const struct device_host *host, uint32_t id, uint32_t guest_port,
		  uint32_t host_port)
{
	struct monitor_event event = { .kind = MONITOR_DIAL,
				       .dial = { id, guest_port, host_port } };

	(void)host;
	control_send(&event);
}

void control_report_fault(const struct device_host *host, const char *device, const char *reason,
			  bool needs_reset)
{
	struct monitor_event event = { .kind = MONITOR_FAULT, .needs_reset = needs_reset };

	(void)host;
	snprintf(event.text, sizeof(event.text), "%s: %s", device, reason);
	control_send(&event);
}
