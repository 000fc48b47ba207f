/* Recognizes a stream's protocol from the first bytes that its client sends. */
#pragma once

#include "rule.h"

#define SNIFF_MAX_BYTES (64 * KIB)

enum sniff_kind {
	SNIFF_PART_OF_TLS,
	SNIFF_PART_OF_LINE, /* It may still turn out to be an HTTP request line. */
	SNIFF_TLS,
	SNIFF_BAD_TLS,
	SNIFF_HTTP,
	SNIFF_ENDLESS_LINE,
	SNIFF_OTHER,
};

struct sniff {
	enum sniff_kind kind;
	/* For SNIFF_TLS, this is the server name, unchecked and with no NUL. */
	char name[NAME_BYTES];
	size_t name_size;
};

/* Given SNIFF_MAX_BYTES or more, it is never undecided. */
struct sniff sniff(const char *data, size_t size);
