/* The names that a guest must be able to look up. The agent adds them, and a diff checks that. */
#pragma once

#include "util.h"

#define HOSTS_MAX_BYTES MIB /* a larger file is left alone */
#define HOSTNAME_FILE_MAX_BYTES KIB

/*
 * Returns the new text of /etc/hosts, to be freed, or NULL if there is no memory. It has localhost,
 * the usual hostname and these two names, which may be NULL. Our own lines for other names are
 * removed from OLD, and all else stays.
 */
char *hosts_complete(const char *old, const char *hostname, const char *init_hostname);

/* The name that an init takes from the TEXT of /etc/hostname, which is cut after it. */
const char *hosts_parse_hostname(char *text);
