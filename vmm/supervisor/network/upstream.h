/* The upstream proxies: those that http_proxy, https_proxy and no_proxy describe on the host. */
#pragma once

#include "gateway_protocol.h"
#include "policy.h"

struct upstreams {
	struct upstream {
		char host[NAME_BYTES]; /* "" if there is none */
		uint16_t port;
		char login[KIB]; /* "USER:PASSWORD", or "" */
	} by_route[ROUTE_COUNT];
	const char *exceptions; /* The value of no_proxy. It points into the variables. */
};

int upstream_read(struct upstreams *upstreams, const char *const *variables, struct error *err);

/* TO has an address only if it has no name. */
enum gateway_route upstream_route(const struct upstreams *upstreams, const struct destination *to);
