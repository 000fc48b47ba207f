/* Audit sinks get a copy of each record, so that a log can be kept out of its own user's reach. */
#pragma once

#include "error.h"

#define SINKS_MAX 8

/* A zeroed one is ready for use. */
struct sinks {
	struct audit_sink {
		bool is_open;
		bool has_stalled; /* It has timed out, so we do not wait until it takes a line. */
		int fd;
	} items[SINKS_MAX];
};

/* Returns URL as "KIND:PATH" with an absolute path, to be freed, or NULL if it is not a sink. */
char *sinks_spell_out(const char *url, struct error *err);

/* URLS come from sinks_spell_out(), and must be the same in each call. */
int sinks_open(struct sinks *sinks, const char *const *urls, struct error *err);

/* Each sink gets the line even if another fails. A sink that has been lost is opened again. */
int sinks_send(struct sinks *sinks, const char *const *urls, const char *line, size_t size,
	       struct error *err);
