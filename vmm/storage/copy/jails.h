/* The jails of the unpacker and the checker. Each function exits if it fails. */
#pragma once

#include "util.h"

/* It may create entries in the STAGING directory, and no file of more than LIMIT_BYTES. */
void unpacker_enter_jail(int staging, uint64_t limit_bytes);

/* It may only read the STAGING directory. */
void checker_enter_jail(int staging);
