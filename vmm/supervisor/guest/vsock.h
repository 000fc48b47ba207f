/*
 * The Unix sockets behind --vsock. A caller connects to PATH and sends "CONNECT <port>\n"; the
 * guest's dial to port P goes to PATH_P. We make each connection, and the monitor carries it.
 */
#pragma once

#include <sys/un.h>

#include "monitor.h"

#define VSOCK_MAX_WAITING 1024

struct vsock {
	struct monitor *monitor;
	int listener;  /* -1 without --vsock */
	int directory; /* A long path is reached through this, or it is -1. */
	bool has_caller;
	uint64_t pause_until_ns;
	struct sockaddr_un address;

	/* Callers that have not named a port yet. */
	size_t caller_count;
	struct vsock_caller {
		int socket;
		bool ready;
		char line[24];
	} callers[VSOCK_MAX_WAITING];

	/* The guest's dials to a listener whose backlog is full. */
	size_t dial_count;
	struct vsock_dial {
		uint32_t id, port;
		uint64_t deadline_ns;
	} dials[VSOCK_MAX_WAITING];
};

/* VSOCK must be zero. */
void vsock_init(struct vsock *vsock, struct monitor *monitor);

/* With no PATH, every dial is refused. */
int vsock_listen(struct vsock *vsock, const char *path, struct error *err);

void vsock_watch(struct vsock *vsock, struct pollset *set);
void vsock_pump(struct vsock *vsock);
void vsock_dial(struct vsock *vsock, uint32_t id, uint32_t port);

/* Removes the socket's file and drops its callers. From now on, every dial is refused. */
void vsock_close(struct vsock *vsock);

/* Removes the file that a killed supervisor has left at PATH, and nothing else. */
void vsock_remove_stale(const char *path);
