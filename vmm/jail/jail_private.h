#pragma once

/* Whom a jail started by root belongs to: by convention, the user who owns nothing. */
#define JAIL_NOBODY 65534
