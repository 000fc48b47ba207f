/* The other places that get each record of a log, where its host's user may not reach them. */
#pragma once

#include "error.h"

#define SINKS_MAX 8

/* It starts out as zero. */
struct sinks {
	struct audit_sink {
		bool is_open;
		bool has_stalled; /* so it is not waited for, until it has taken a line again */
		int fd;
	} items[SINKS_MAX];
};

/* URL as "KIND:PATH", with a path from the root. To be freed; NULL if it is no sink. */
char *sinks_spell_out(const char *url, struct error *err);

/* URLS have been spelt out, and are the same in each call. */
int sinks_open(struct sinks *sinks, const char *const *urls, struct error *err);

/* Each gets the line even if another fails. One that has been lost is opened again. */
int sinks_send(struct sinks *sinks, const char *const *urls, const char *line, size_t size,
	       struct error *err);
