/* Logs the digests of a guest's inputs. A helper hashes a large root while the guest runs. */
#pragma once

#include "events.h"
#include "fingerprint.h"
#include "helper.h"
#include "monitor_protocol.h"
#include "pollset.h"

struct inputs {
	struct helper helper;
	bool has_reply;
};

/*
 * MACHINE has been planned, and still has all its descriptors. ROOTFS_DIGEST is set now
 * or by inputs_pump().
 */
int inputs_log(struct inputs *inputs, const struct monitor_config *machine, struct events *events,
	       char rootfs_digest[FINGERPRINT_BYTES], struct error *err);

void inputs_watch(struct inputs *inputs, struct pollset *set);

/* Returns whether it has just set ROOTFS_DIGEST. */
bool inputs_pump(struct inputs *inputs, struct events *events,
		 char rootfs_digest[FINGERPRINT_BYTES]);
