/*
 * Notices that a flow goes without a secret which the guest seems to have meant for it, and
 * notifies the supervisor. This only finds mistakes. It is no defense, and a guest can easily evade
 * it.
 */
#pragma once

#include "frames.h"
#include "gateway_protocol.h"

struct withheld {
	const struct flow_spec *spec;
	uint64_t watched; /* the secrets whose placeholders have not been seen yet */
	/* The stream's last bytes, in which a placeholder may have begun. */
	struct buffer tail;
	struct frame_reader reader;

	struct buffer hello;
	unsigned reads;
	bool is_encrypted;
};

/* SPEC must outlive WITHHELD. */
void withheld_open(struct withheld *withheld, const struct flow_spec *spec);
void withheld_close(struct withheld *withheld);

/* Scans all that the guest sends, before any decryption. */
void withheld_scan_raw(struct withheld *withheld, const char *data, size_t size);

/* These scan what it sends within TLS that we terminate. USED were injected into that header. */
void withheld_scan_target(struct withheld *withheld, const char *target);
void withheld_scan_header(struct withheld *withheld, const char *value, uint64_t used);
void withheld_scan_body(struct withheld *withheld, const char *data, size_t size);
void withheld_scan_frames(struct withheld *withheld, struct iovec input);
