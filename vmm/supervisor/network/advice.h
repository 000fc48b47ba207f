/*
 * Tells a command's caller what went wrong on the network, and how to allow it. Advice must work
 * when it is followed to the letter, and must open no more than what was refused.
 */
#pragma once

#include "hints.h"
#include "record.h"

struct advice {
	const struct record *record;
	struct hints failures;	/* These are shown only if the command fails. */
	struct hints withheld;	/* These are about secrets, and are always shown. */
	struct error breakdown; /* Why the gateway has closed for good, if it has. */
};

/* Returns the end of a warning: how to add RULE, which may be NULL, to the sandbox's rules. */
struct error advice_to_allow(const struct advice *advice, const char *rule);

/* Sends a client, whose command has failed, what the network has refused since then. */
void advice_explain(const struct advice *advice, uint64_t since_ms, int socket);

/* Sends a client the secrets that have been withheld since then. */
void advice_warn_of_secrets(const struct advice *advice, uint64_t since_ms, int socket);

/* Warns a client, whose command has failed, that the guest has tried a network that it lacks. */
void advice_explain_absence(const struct advice *advice, int socket);
