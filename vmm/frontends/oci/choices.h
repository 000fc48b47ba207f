/*
 * What the operator has configured, and an annotation has chosen from. Each is a file in the form
 * of vmm --config, so an annotation is only ever part of a file's name.
 */
#pragma once

#include "oci.h"

struct choices {
	struct vmm_config machine;
	bool chose_egress;
	const char *const *allow, *const *deny, *const *secrets, *const *ceiling;
	const char *snapshot, *evidence;
};

int choices_read(const char *directory, json_t *annotations, struct choices *choices,
		 struct error *err);
