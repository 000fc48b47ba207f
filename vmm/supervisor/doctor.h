/* The part of `vmm doctor` that examines the host and tries the jails. */
#pragma once

#include <stdbool.h>

/* Reports each finding to the client. Returns whether there is all that a guest needs. */
bool doctor_examine(void);
