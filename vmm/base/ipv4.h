/* Parses IPv4 addresses in dotted form. Results are in the host's byte order. */
#pragma once

#include "util.h"

struct ipv4_network {
	uint32_t address, mask;
};

bool ipv4_parse(const char *text, uint32_t *address);

/* Parses ADDRESS/LENGTH. The address keeps its host part. */
bool ipv4_parse_network(const char *text, struct ipv4_network *network);
