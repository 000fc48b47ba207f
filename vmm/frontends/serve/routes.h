/* The routes, declared once. */
#pragma once

#include "server.h"

/* Each includes those before it. */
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

/* Sets the call's operand. NULL, with an error, if there is none for its request. */
const struct route *routes_find(struct call *call, struct error *err);
