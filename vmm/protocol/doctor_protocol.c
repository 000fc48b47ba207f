#include "doctor_protocol.h"

/* clang-format off */
REQUEST_TYPE(doctor_request, 3,
	FIELD_AS(doctor_request, can_boot, "flags"));

const struct request_type *const doctor_request_types[] = {
	&doctor_request_type,
	NULL
};
/* clang-format on */
