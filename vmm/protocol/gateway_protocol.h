/*
 * The messages between a supervisor and its two gateway processes, the stack and the proxy. All
 * three come from the same build. The supervisor sends commands, and the processes send events.
 *
 * The stack asks for each name and each flow. When the supervisor grants a flow, it gives the stack
 * one end of a new Unix socket, and the proxy the other end and a socket connected to the server.
 * Both also get the flow's reset flag, an eventfd that net/reset_flag.h explains.
 * Either process may have been taken over, so the supervisor checks every event.
 *
 * The stack starts with the socket for frames. If the proxy starts with a file, it only writes the
 * key and certificate of a new certificate authority there, and exits.
 *
 * IPv4 addresses are those that the guest sees, in the host's byte order. A set of secrets has a
 * BIT() for each one's index in the proxy's settings. Commands have no unions and no padding, so
 * that no stale byte of the supervisor's memory is sent into a jail.
 */
#pragma once

#include "fields.h"

#define GATEWAY_STACK "vmm-stack"
#define GATEWAY_PROXY "vmm-proxy"

#define GATEWAY_MAX_FLOWS 1200
#define GATEWAY_MAX_LOOKUPS 256 /* that await an answer */
#define GATEWAY_MAX_SECRETS 64
#define GATEWAY_MAX_SECRET_BYTES (8 * KIB) /* No value has a control character, either. */
#define GATEWAY_MAX_MEMORY_BYTES GIB	   /* for each process */
#define GATEWAY_NAME_BYTES 254		   /* the longest name in the DNS, and a NUL */

/* What a guest holds in place of a secret, as a format for the variable's name. */
#define GATEWAY_PLACEHOLDER "vmm-secret-%.*s-placeholder"

/* From the stack. It chooses an id for each request, and the reply has the same one. */

enum stack_event_kind {
	STACK_LOOKUP = 1,
	STACK_CONNECT,
	STACK_DROPPED,
	STACK_FINISHED,	  /* The guest has gone, and its last frames have been handled. */
	STACK_BAD_LOOKUP, /* Never sent. The supervisor's check makes this of an invalid name. */
};

enum gateway_drop {
	DROP_MALFORMED_FRAME,
	DROP_MALFORMED_DNS,
	DROP_UNSUPPORTED,
	DROP_OVER_LIMIT,
	DROP_KIND_COUNT,
};

struct stack_event {
	uint32_t kind;
	union {
		struct stack_lookup {
			uint32_t request_id; /* below GATEWAY_MAX_LOOKUPS */
			uint16_t type;	     /* of DNS record */
			char name[GATEWAY_NAME_BYTES];
		} lookup;
		struct stack_connect {
			uint32_t request_id, address;
			uint16_t port;
			uint8_t protocol;
		} connect;
		struct stack_dropped {
			uint32_t reason; /* an enum gateway_drop */
			uint64_t count;
		} dropped;
	};
};

/* To the stack. */

enum stack_command_kind {
	/* The replies to STACK_LOOKUP. */
	STACK_ANSWER = 1,
	STACK_AWAIT_RESOLVER, /* A name server's response will come on the attached socket. */
	/* The replies to STACK_CONNECT. */
	STACK_GRANT,	 /* With the flow's socket and reset flag, or with neither to refuse it. */
	STACK_GRANT_DNS, /* It is TCP to the stack's own name server, so both ends are attached. */
	/* An inbound flow, with its socket and reset flag. */
	STACK_ARRIVAL,
};

struct stack_command {
	uint32_t kind, request_id;
	struct stack_answer {
		uint32_t address;	       /* for a query of type A, or 0 */
		uint16_t code;		       /* the DNS response code */
		char name[GATEWAY_NAME_BYTES]; /* for a query of type PTR, or "" */
	} answer;
	struct stack_arrival {
		uint32_t caller;
		uint16_t guest_port;
		uint8_t protocol;
		bool confirms; /* If the guest accepts, the stack writes a zero byte to the socket.
				*/
	} arrival;
};

/* To the proxy. */

enum proxy_command_kind {
	PROXY_SETTINGS = 1, /* The attached file holds a struct proxy_settings. */
	PROXY_CARRY,	    /* With the guest's socket, the server's, and the reset flag. */
	PROXY_CUT,
	PROXY_FINISH, /* The guest has gone. End each flow once its server has had everything. */
};

/* What the proxy requires of the TLS server name, or of each HTTP request's Host. */
enum gateway_check {
	CHECK_NOTHING,
	CHECK_NOT_DENIED,
	CHECK_SAME_NAME,
};

enum gateway_route {
	ROUTE_DIRECT,
	ROUTE_FORWARD, /* Each request goes to the upstream proxy for HTTP. */
	ROUTE_TUNNEL,  /* A CONNECT goes to the upstream proxy for HTTPS. */
	ROUTE_COUNT,
};

struct proxy_command {
	uint32_t kind;
	uint32_t cut_flow;
	uint64_t settings_bytes;
	struct flow_spec {
		uint64_t secrets; /* These may be put into its requests. */
		uint64_t watched; /* For these, the supervisor wants a PROXY_WITHHELD. */
		uint32_t id;
		uint16_t port;
		uint8_t protocol, check, route;
		bool is_peer; /* The server's socket leads to another sandbox's proxy. */
		char host[GATEWAY_NAME_BYTES];
	} carry;
};

struct proxy_settings {
	const char *const *secrets; /* "NAME=VALUE" */
	const char *const *deny;
	const char *authority, *trusted;	  /* PEM */
	const char *forward_login, *tunnel_login; /* "USER:PASSWORD", for each upstream proxy */
};

#define PROXY_SETTINGS_FIELDS                                                     \
	FIELD(proxy_settings, secrets), FIELD(proxy_settings, deny),              \
		FIELD(proxy_settings, authority), FIELD(proxy_settings, trusted), \
		FIELD(proxy_settings, forward_login), FIELD(proxy_settings, tunnel_login)

/* From the proxy. */

enum proxy_event_kind {
	PROXY_ENDED = 1,
	PROXY_WITHHELD,
};

enum gateway_end {
	END_CLOSED,
	END_REFUSED,
	END_FAILED,
};

/* A sign that a flow goes without a secret that was meant for it. */
enum gateway_sign {
	/* A placeholder has not been replaced. The name is its variable's. */
	SIGN_IN_CLEAR,
	SIGN_IN_URL,
	SIGN_IN_HEADER,
	SIGN_IN_BODY,
	/* The guest has named a host outside any TLS that we open. The name is that host's. */
	SIGN_HOST_OF_CONNECT,
	SIGN_HOST_OF_HTTP,
	SIGN_HOST_OF_TLS,
	SIGN_COUNT,
};

struct proxy_event {
	uint32_t kind;
	uint32_t flow; /* the id in its flow_spec */
	union {
		struct proxy_ended {
			uint32_t how; /* an enum gateway_end */
			uint64_t used_secrets;
			uint64_t sent_bytes, received_bytes; /* by the guest */
			char reason[400];		     /* "" for END_CLOSED */
		} ended;
		struct proxy_withheld {
			uint32_t sign;
			char name[GATEWAY_NAME_BYTES + 1]; /* A host's may end with a dot. */
		} withheld;
	};
};
