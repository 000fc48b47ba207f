/*
 * The guest's name server, over UDP and TCP. Each query becomes a STACK_LOOKUP, and none is passed
 * on as it came. A TCP connection has one query answered at a time.
 */
#pragma once

#include "gateway_protocol.h"
#include "packet.h"
#include "pollset.h"

/* Handles a query that has come by UDP. */
void lookups_ask(const struct packet *packet);

/* Serves a TCP connection. It takes SOCKET, which may be -1. */
void lookups_accept(int socket);

/* These handle the supervisor's two replies. The second takes SOCKET. */
void lookups_answer(uint32_t request_id, const struct stack_answer *found);
void lookups_await_resolver(uint32_t request_id, int socket);

void lookups_watch(struct pollset *set);
void lookups_pump(void);
