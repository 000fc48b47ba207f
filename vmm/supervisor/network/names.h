/*
 * The names that a guest has been allowed to look up. It is told a made-up address for each, and
 * so a flow's first packet says which name it is for, whatever the stack may claim.
 *
 * Each such address is in 198.19/16, which programs take for private, and has a public alias at the
 * same place in 44.128/16. The amateur radio network keeps that range for tests, so it leads
 * nowhere, but it is in none of the lists by which programs refuse private addresses.
 */
#pragma once

#include "helper.h"
#include "home.h"
#include "pollset.h"
#include "resolver.h"

#define NAMES_MAX 4096 /* Beyond this, the oldest name that is not in use is evicted. */

struct name {
	char text[NAME_BYTES];
	char peer[HOME_NAME_MAX + 1]; /* the sandbox that it stands for, or "" */
	uint32_t address;	      /* The made-up address. */
	bool is_in_use;		      /* A flow has used it since it last came up for eviction. */
	struct resolution found;
	uint64_t asked_ns, answered_ns;
};

struct names {
	struct helper resolver;
	bool has_answer;
	uint64_t wake_ns, count; /* `count` is how often an entry has been filled or skipped. */
	void *by_text;		 /* for tsearch() */
	struct name items[NAMES_MAX];
};

/* NAMES must be zero. */
void names_init(struct names *names);

/* Finds or adds a name. The results of these three are valid until the next name is added. */
struct name *names_enter(struct names *names, const char *text);

/* NULL if no name has that address or alias. */
struct name *names_at(struct names *names, uint32_t address);

/* Returns NULL if the caller must wait. With IS_OPTIONAL, the timeout is short. */
const struct resolution *names_resolve(struct names *names, const char *text, bool is_optional);

/* Sends a struct resolver_question. SOCKET stays the caller's. */
bool names_query(struct names *names, const char *text, uint16_t type, int socket);

/* The address of a name that is added when the count is at NUMBER. */
uint32_t names_address_for(uint64_t number);

uint32_t names_public_alias(const struct name *name);
bool names_is_private_address(uint32_t address);
bool names_is_public_alias(uint32_t address);

/* This address has worked, so it is tried first from now on. */
void names_prefer(struct names *names, const char *text, const struct address *address);

void names_watch(struct names *names, struct pollset *set);

/* Returns true if callers that wait for a name should ask again. */
bool names_pump(struct names *names);

/* Ends the resolver. */
void names_close(struct names *names);
