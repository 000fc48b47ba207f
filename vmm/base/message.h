/* Sends and receives whole messages, with descriptors attached, over a SOCK_SEQPACKET socket. */
#pragma once

#include <sys/types.h>

#include "util.h"

#define MESSAGE_MAX_FDS 64

/* Entries of FDS that are -1 are left out. Returns 0, or -1 with errno. Raises no SIGPIPE. */
int message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count);

/*
 * Returns the message's size, 0 once the peer has gone, or -1 with errno. Entries of FDS for
 * which nothing arrived are -1. A message larger than CAPACITY is the error EMSGSIZE.
 */
ssize_t message_receive(int socket, void *data, size_t capacity, int *fds, size_t fd_count);
