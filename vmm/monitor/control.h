/* The monitor's end of the socket to its supervisor. */
#pragma once

#include "device_host.h"
#include "monitor_protocol.h"

void control_receive_config(struct monitor_config *config);

/* Waits for the first request, which must be of this KIND. FD is NULL if it has no descriptor. */
int control_await(enum monitor_request_kind kind, struct monitor_request *request, int *fd,
		  struct error *err);

void control_set_text(struct monitor_event *event, const char *text);
struct monitor_event control_event(enum monitor_event_kind kind, const char *text);

/*
 * Any thread may call this. It may block until the supervisor reads, which is safe because the
 * supervisor never blocks on the monitor.
 */
void control_send(const struct monitor_event *event);

void control_dial(const struct device_host *host, uint32_t id, uint32_t guest_port,
		  uint32_t host_port);
void control_report_fault(const struct device_host *host, const char *device, const char *reason,
			  bool needs_reset);
