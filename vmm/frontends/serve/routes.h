/* The routes, declared once. */
#pragma once

#include "server.h"

/* What a route needs before it is called. Each level includes the levels before it. */
enum route_need {
	NEED_NOTHING,
	NEED_KEY,
	NEED_SANDBOX, /* that the * names */
	NEED_LOCK,
};

enum route_body {
	BODY_JSON,
	BODY_UNARY,
	BODY_STREAM, /* the first message is read */
	BODY_RAW,
};

struct route {
	const char *method, *path; /* a * is one part of a path */
	route_fn *serve;
	enum route_need need;
	enum route_body body;
};

/*
 * Finds the request's route, and sets the call's operand. Returns NULL, with an error, if there is
 * none.
 */
const struct route *routes_find(struct call *call, struct error *err);
