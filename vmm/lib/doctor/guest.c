/*
 * vmm-doctor-guest [PORT WORD]: the one program in the image that `vmm doctor` boots. It exits
 * with 0 if it has no arguments, or if it reads WORD from that port of the host's loopback.
 */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "wire.h"

int main(int argc, char **argv)
{
	char received[64] = "";

	if (argc < 3)
		return EXIT_SUCCESS;
	const struct sockaddr_in host = { .sin_family = AF_INET,
					  .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
					  .sin_addr = { htonl(WIRE_GATEWAY_ADDRESS) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	if (connect(fd, (const void *)&host, sizeof(host)) < 0 ||
	    recv(fd, received, sizeof(received) - 1, MSG_WAITALL) < 0)
		return EXIT_FAILURE;
	return strcmp(received, argv[2]) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
