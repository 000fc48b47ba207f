/* Turns one HTTP response from a guest into the messages of port_protocol.h. This runs jailed. */
#pragma once

#include "error.h"
#include "port_protocol.h"

typedef void port_send_fn(const void *message, size_t size);

/* Reads from FD until the response is complete. Interim responses other than 101 are dropped. */
int port_parse(int fd, bool is_head, port_send_fn *send, struct error *err);
