/*
 * The messages between a supervisor and the two halves of its gateway, which come from the same
 * build and never talk to each other.
 *
 * The stack asks for each name and each flow. For a flow that it grants, the supervisor gives the
 * stack one end of a new Unix socket, and the proxy the other end and a connected socket. Either
 * half may have been taken over, so the supervisor treats what they say as the guest's own words.
 */
#pragma once

#include "fields.h"
#include "jail.h"

#define GATEWAY_STACK "vmm-stack"
#define GATEWAY_PROXY "vmm-proxy"

#define GATEWAY_MAX_FLOWS 1200
#define GATEWAY_MAX_LOOKUPS 256 /* that await an answer */
#define GATEWAY_MAX_SECRETS 64
#define GATEWAY_MAX_SECRET_BYTES (8 * KIB) /* and no value has a control character */
#define GATEWAY_MAX_MEMORY_BYTES GIB	   /* of each half */

/* What a guest holds in place of a secret, as a format for the variable's name. */
#define GATEWAY_PLACEHOLDER "vmm-secret-%.*s-placeholder"

/*
 * The stack starts with the socket for frames. If the proxy starts with a file, it only writes a
 * new authority's key and certificate there, and exits.
 */
enum gateway_kind {
	/* From the stack. */
	GATEWAY_LOOKUP = 1, /* ticket, text, and the type of record in port */
	GATEWAY_CONNECT,    /* ticket, protocol, address, port */
	GATEWAY_DROPPED,    /* result: an enum gateway_drop; sent: how many */
	GATEWAY_FINISH,	    /* it has dealt with a guest's last frames; the proxy is told too */
	/* To the stack. */
	/*
	 * ticket; result: a response code of the DNS; address, or a name as text. Or else with a
	 * socket, on which the resolver will send a name server's response.
	 */
	GATEWAY_FOUND,
	/* ticket; with a socket, or none to refuse. For the name server, with both its ends. */
	GATEWAY_CONNECTED,
	/* protocol, address, port; with a socket. If result is set, a zero byte there accepts. */
	GATEWAY_ARRIVED,
	/* To the proxy. */
	GATEWAY_SETTINGS, /* a file with a struct proxy_settings, of `sent` bytes */
	/* ticket, protocol, port, check, route, secrets, watched; text: the host; result: it is a
	 * peer */
	GATEWAY_CARRY,
	GATEWAY_CUT, /* ticket */
	/* From the proxy. */
	GATEWAY_ENDED,	 /* ticket, sent, received, the secrets used; result: an enum gateway_end */
	GATEWAY_NOTICED, /* ticket, text; result: an enum gateway_sign */
};

enum gateway_drop {
	DROP_MALFORMED_FRAME,
	DROP_MALFORMED_DNS,
	DROP_UNSUPPORTED,
	DROP_OVER_LIMIT,
	DROP_KIND_COUNT,
};

/* What the proxy requires of the TLS server name, or of each HTTP request's Host. */
enum gateway_check {
	CHECK_NOTHING,
	CHECK_NOT_DENIED,
	CHECK_SAME_NAME,
};

enum gateway_route {
	ROUTE_DIRECT,
	ROUTE_FORWARD, /* each request goes to the proxy for HTTP */
	ROUTE_TUNNEL,  /* a CONNECT does, to that for HTTPS */
	ROUTE_COUNT,
};

/* The text says why, for all but the first. */
enum gateway_end {
	END_CLOSED,
	END_REFUSED,
	END_FAILED,
};

/* A sign that a flow goes without a secret that was meant for it. */
enum gateway_sign {
	/* A placeholder has not been replaced. The text is its variable. */
	SIGN_IN_CLEAR,
	SIGN_IN_URL,
	SIGN_IN_HEADER,
	SIGN_IN_BODY,
	/* The text is a host that the guest has named, outside TLS that we open. */
	SIGN_HOST_OF_CONNECT,
	SIGN_HOST_OF_HTTP,
	SIGN_HOST_OF_TLS,
	SIGN_COUNT,
};

struct gateway_message {
	uint32_t kind, ticket, result;
	uint32_t address; /* as the guest sees it, in the host's byte order */
	uint16_t port;
	uint8_t protocol, check, route;
	uint64_t secrets;	 /* a BIT() for each in the settings */
	uint64_t watched;	 /* likewise: those for which signs are wanted */
	uint64_t sent, received; /* by the guest */
	char text[400];
};

struct proxy_settings {
	const char *const *secrets; /* "NAME=VALUE" */
	const char *const *deny;
	const char *authority, *trusted;	  /* PEM */
	const char *forward_login, *tunnel_login; /* "USER:PASSWORD", for each proxy */
};

#define PROXY_SETTINGS_FIELDS                                                     \
	FIELD(proxy_settings, secrets), FIELD(proxy_settings, deny),              \
		FIELD(proxy_settings, authority), FIELD(proxy_settings, trusted), \
		FIELD(proxy_settings, forward_login), FIELD(proxy_settings, tunnel_login)
