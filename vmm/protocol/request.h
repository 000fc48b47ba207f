/*
 * How a request travels from one of our programs to another, over a SOCK_SEQPACKET socket.
 *
 * Each kind of request is a struct of its own, and a struct request_type describes it. The
 * *_protocol.h files declare them, one file for each program that serves requests.
 *
 * A connection carries one request, and then replies (reply.h) up to a final one. The request is a
 * small message with its number. Its members travel in an attached file, as fields.h writes them,
 * since a command line can be larger than a message.
 *
 * A sandbox that runs during an upgrade keeps its supervisor, which then talks to newer programs.
 * So a request's number and the names of its fields never change.
 */
#pragma once

#include "fields.h"

#define REQUEST_MAX_FDS 4

struct request_type {
	uint32_t number;
	size_t size;
	const struct field *fields;
	/* Its descriptors are the ints in its member `fds`. Only the last of them may be -1. */
	size_t fds_offset, fd_count;
};

/* These define NAME_type for `struct NAME`. What follows NUMBER is the table of its fields. */
/* clang-format off */
#define REQUEST_TYPE(name, number, ...)                                                \
	const struct request_type name##_type = { number, sizeof(struct name),         \
		(const struct field[]){ __VA_ARGS__ __VA_OPT__(,) { 0 } }, 0, 0 }
#define REQUEST_TYPE_WITH_FDS(name, number, ...)                                       \
	const struct request_type name##_type = { number, sizeof(struct name),         \
		(const struct field[]){ __VA_ARGS__ __VA_OPT__(,) { 0 } },             \
		offsetof(struct name, fds), sizeof(((struct name *)0)->fds) / sizeof(int) }
/* clang-format on */

struct request {
	const struct request_type *type;
	void *body; /* The struct that the type describes. */
	char *text; /* In a request that was received, what its strings point into. */
};

/* Makes a request to send, from the initializers of a `struct NAME` or from a pointer to one. */
/* clang-format off */
#define REQUEST(name, ...) REQUEST_OF(name, (&(struct name){ __VA_ARGS__ }))
#define REQUEST_OF(name, pointer) ((struct request){ &name##_type, (struct name *){ pointer }, NULL })
/* clang-format on */

static inline int *request_fds(struct request request)
{
	return (void *)((char *)request.body + request.type->fds_offset);
}

/* Fails with EPIPE in errno if the peer has gone. The descriptors stay the caller's. */
int request_send(int socket, struct request request, struct error *err);

/*
 * Receives a request of one of the TYPES, a list that ends with NULL. Returns 1, or 0 if the peer
 * has gone, or -1. In each case, request_free() must follow.
 */
int request_receive(int socket, const struct request_type *const *types, struct request *request,
		    struct error *err);

/* Also closes the descriptors that have not been taken from the body. */
void request_free(struct request *request);

/* What a client may send while its request is being served. */
enum control_kind {
	CONTROL_SIGNAL = 0,
	CONTROL_RESIZE = 1,
	CONTROL_KILL = 2,
	CONTROL_PROCEED = 33,		/* snapshot_protocol.h says when these two are sent. */
	CONTROL_PROCEED_UNFLUSHED = 40, /* The guest may still hold writes for its disk. */
};

/* The message that opens a request has this layout too, with the request's number as its kind. */
struct control {
	uint32_t kind;
	int32_t signal;
	uint16_t rows, columns;
};
