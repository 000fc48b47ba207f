/*
 * Notices that a flow goes without a secret which the guest seems to have meant for it, and tells
 * the supervisor. This finds mistakes. It guards nothing, so a guest may well get past it.
 */
#pragma once

#include "frames.h"
#include "gateway_protocol.h"

struct withheld {
	const struct flow_spec *spec;
	uint64_t watched;   /* the secrets whose placeholders have not been seen yet */
	struct buffer tail; /* of a stream, in which a placeholder may have begun */
	struct frame_reader reader;

	struct buffer hello;
	unsigned reads;
	bool is_encrypted;
};

/* SPEC is the flow's GATEWAY_CARRY, and must stay where it is. */
void withheld_open(struct withheld *withheld, const struct flow_spec *spec);
void withheld_close(struct withheld *withheld);

/* For all that the guest sends, as it comes. */
void withheld_scan_raw(struct withheld *withheld, const char *data, size_t size);

/* For what it sends within TLS that we have opened. USED have been put into that header. */
void withheld_scan_target(struct withheld *withheld, const char *target);
void withheld_scan_header(struct withheld *withheld, const char *value, uint64_t used);
void withheld_scan_body(struct withheld *withheld, const char *data, size_t size);
void withheld_scan_frames(struct withheld *withheld, struct iovec input);
