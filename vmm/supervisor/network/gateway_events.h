/*
 * The only place where the supervisor reads what the stack, the proxy or the resolver has sent.
 * Each may be hostile. What these functions return has a known kind, numbers that are in range,
 * host names that are normalized, and other text that is escaped.
 */
#pragma once

#include "gateway_protocol.h"
#include "jail_parent.h"
#include "resolver.h"

/* Both are like jail_receive(), but they end a process whose event is malformed. */
enum jail_event gateway_read_stack(struct jail *stack, struct stack_event *event,
				   struct error *err);
enum jail_event gateway_read_proxy(struct jail *proxy, struct proxy_event *event,
				   struct error *err);

/* Returns 1, or 0 if no answer is waiting, or -1 if the resolver has gone or is broken. */
int gateway_read_resolver(int socket, struct resolver_answer *answer);
