/*
 * Prints what two of the kernel's secret keys add to one fixed TCP connection: to its initial
 * sequence number, and to its timestamps. Each is a clock plus a keyed hash (RFC 6528), so the
 * clock is taken off. Only for a guest.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

#define SEQUENCE_TICK_NS 64

static int set(int fd, int option, int value)
{
	return setsockopt(fd, IPPROTO_TCP, option, &value, sizeof(value));
}

static int get(int fd, int option, uint32_t *value)
{
	return getsockopt(fd, IPPROTO_TCP, option, value, &(socklen_t){ sizeof(*value) });
}

int main(void)
{
	const struct sockaddr_in address = {
		AF_INET, htons(999), { htonl(INADDR_LOOPBACK) }, { 0 }
	};
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	uint32_t sequence, timestamp;

	/* The socket connects to itself. In repair mode, it leaves no TIME-WAIT behind. */
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    set(fd, TCP_REPAIR, true) < 0 || set(fd, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE) < 0 ||
	    get(fd, TCP_QUEUE_SEQ, &sequence) < 0 || get(fd, TCP_TIMESTAMP, &timestamp) < 0) {
		perror("tcp_keys");
		return EXIT_FAILURE;
	}
	printf("%u %u\n", sequence - (uint32_t)(clock_wall_ns() / SEQUENCE_TICK_NS),
	       timestamp - (uint32_t)(clock_now_ns() / NS_PER_MS));
	return EXIT_SUCCESS;
}
