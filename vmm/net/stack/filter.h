#pragma once

#include "gateway_protocol.h"

/* Leaves the stack only the system calls that it needs. */
int filter_apply(struct gateway_start *start, struct error *err);
