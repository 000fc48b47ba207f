#include "port_response.h"

#include <string.h>

#include "text.h"

#define TOKEN "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!#$%&'*+-.^_`|~"

bool port_is_hop_header(const char *name)
{
	static const char *const names[] = { "Connection", "Content-Length",   "Expect",
					     "Keep-Alive", "Proxy-Connection", "TE",
					     "Trailer",	   "Transfer-Encoding" };

	FOR_EACH (hop, names)
		if (strcasecmp(name, *hop) == 0)
			return true;
	return false;
}

static bool add_head(struct port_response *response, const struct port_message *head, size_t size)
{
	const char *name = head->data, *end = name + size;

	if (head->status != 101 && (head->status < 200 || head->status > 599))
		return false;
	if (size > PORT_MAX_HEAD_BYTES || (size && end[-1]))
		return false;
	for (const char *value; name < end; name = value + strlen(value) + 1) {
		value = name + strspn(name, TOKEN) + 1;
		if (!name[0] || value[-1] || value == end)
			return false;
		for (const char *letter = value; *letter; letter++)
			if ((uint8_t)*letter < ' ' ? *letter != '\t' : *letter == 0x7f)
				return false;
		if (!port_is_hop_header(name) &&
		    !text_append(response->headers, PORT_MAX_HEAD_BYTES, "%s: %s\r\n", name, value))
			return false;
	}
	response->status = (int)head->status;
	response->length = head->status == 101 ? PORT_NO_LENGTH : head->length;
	return true;
}

bool port_response_add(struct port_response *response, const struct port_message *message,
		       size_t data_bytes)
{
	bool has_body = !response->is_head && response->status != 204 && response->status != 304;

	switch (message->kind) {
	case PORT_HEAD:
		return !response->status && add_head(response, message, data_bytes);
	case PORT_BODY:
		response->received += data_bytes;
		return response->status && response->received <= response->length;
	case PORT_END:
		response->has_ended = true;
		return response->status && (!has_body || response->length == PORT_NO_LENGTH ||
					    response->received == response->length);
	default:
		return message->kind == PORT_EOF;
	}
}
