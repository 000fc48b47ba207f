/*
 * The operator's settings for a container: the defaults, and the files that its annotations select.
 * Each is a file as for vmm --config, so an annotation only ever supplies part of a file's name.
 */
#pragma once

#include "oci.h"

struct operator_config {
	struct vmm_config machine;
	bool chose_egress;
	const char *const *allow, *const *deny, *const *secrets, *const *ceiling;
	const char *snapshot, *evidence;
};

int operator_config_read(const char *directory, json_t *annotations,
			 struct operator_config *operator_config, struct error *err);
