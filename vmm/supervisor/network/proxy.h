/* The host's HTTP proxies, as its environment names them. */
#pragma once

#include "gateway_protocol.h"
#include "policy.h"

struct proxies {
	struct proxy {
		char host[NAME_BYTES]; /* "" if there is none */
		uint16_t port;
		char login[KIB]; /* "USER:PASSWORD", or "" */
	} by_route[ROUTE_COUNT];
	const char *exceptions; /* among the variables */
};

int proxies_read(struct proxies *proxies, const char *const *variables, struct error *err);

/* TO has an address only if it has no name. */
enum gateway_route proxies_route(const struct proxies *proxies, const struct destination *to);
