/* The client's side of the OCI distribution specification, and of Docker's token authentication. */
#pragma once

#include <pthread.h>

#include "credentials.h"
#include "http.h"
#include "reference.h"

struct registry {
	char name[REFERENCE_MAX + 1]; /* HOST[:PORT] */
	char repository[REFERENCE_MAX + sizeof("library/")];
	char ca_file[PATH_MAX];

	pthread_mutex_t lock; /* for all that follows */
	bool has_looked;      /* whether credentials have been looked up */
	struct credentials credentials;
	struct error no_credentials; /* why the lookup failed, if it did */
	char *authorization;
};

/* Also opens HTTP, and gives it the settings that the registry needs. */
int registry_open(struct registry *registry, struct http *http, const struct reference *reference,
		  struct error *err);

/*
 * Fills REQUEST's file from PATH within the repository, such as "manifests/latest". The first call
 * confines the process. After it, several threads may call this, each with its own HTTP.
 */
int registry_fetch(struct registry *registry, struct http *http, const char *path,
		   struct http_request request, struct error *err);
