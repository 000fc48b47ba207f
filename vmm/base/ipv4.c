#include "ipv4.h"

#include <arpa/inet.h>
#include <string.h>

#include "text.h"

bool ipv4_parse(const char *text, uint32_t *address)
{
	struct in_addr parsed;

	if (inet_pton(AF_INET, text, &parsed) != 1)
		return false;
	*address = ntohl(parsed.s_addr);
	return true;
}

bool ipv4_parse_network(const char *text, struct ipv4_network *network)
{
	char address[INET_ADDRSTRLEN] = "";
	const char *slash = strchr(text, '/');
	uint64_t length;

	if (!slash || !text_append(address, sizeof(address), "%.*s", (int)(slash - text), text) ||
	    !text_to_number(slash + 1, 32, &length))
		return false;
	network->mask = (uint32_t)(UINT64_MAX << (32 - length));
	return ipv4_parse(address, &network->address);
}
