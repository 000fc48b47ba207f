/* Unix sockets with paths. A function that returns -1 leaves the cause in errno. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "util.h"

/* An address holds only 107 bytes, so this one reaches NAME through its open directory. */
bool unix_address_at(struct sockaddr_un *address, int directory, const char *name);

/* TYPE is as for socket(). The listener does not block. */
int unix_listen(const struct sockaddr_un *address, int type);
int unix_connect(const struct sockaddr_un *address, int type);

/* A listener that was killed leaves its file behind. This removes that, and nothing else. */
void unix_remove_if_stale(const struct sockaddr_un *address);
