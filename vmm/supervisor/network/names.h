/*
 * The names that a guest has been allowed to look up. It is told a made-up address for each, and
 * so a flow's first packet says which name it is for, whatever the stack may claim.
 */
#pragma once

#include "helper.h"
#include "home.h"
#include "pollset.h"
#include "resolver.h"

#define NAMES_MAX 4096 /* past this, the oldest is forgotten */

struct name {
	char text[NAME_BYTES];
	char peer[HOME_NAME_MAX + 1]; /* the sandbox that it stands for, or "" */
	uint32_t address;	      /* the one that is made up */
	struct resolution found;
	uint64_t asked_ns, answered_ns;
};

struct names {
	struct helper resolver;
	bool has_answer;
	uint64_t wake_ns, count; /* of all that there have been */
	void *by_text;		 /* for tsearch() */
	struct name items[NAMES_MAX];
};

/* NAMES must be zero. */
void names_init(struct names *names);

/* Finds it or adds it. What these three return lasts until the next name is added. */
struct name *names_enter(struct names *names, const char *text);

/* NULL if no name has that address. */
const struct name *names_at(const struct names *names, uint32_t address);

/* NULL if the caller must wait. One that can do without an answer is not kept waiting long. */
const struct resolution *names_resolve(struct names *names, const char *text, bool is_optional);

bool names_is_made_up(uint32_t address);

/* This address has worked, so it is tried first from now on. */
void names_prefer(struct names *names, const char *text, const struct address *address);

void names_watch(struct names *names, struct pollset *set);

/* True if those who wait should ask again. */
bool names_pump(struct names *names);

/* Ends the resolver. */
void names_close(struct names *names);
