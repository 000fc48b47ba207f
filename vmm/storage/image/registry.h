/* The client's side of the OCI distribution specification, and of Docker's token authentication. */
#pragma once

#include "credentials.h"
#include "http.h"
#include "reference.h"

struct registry {
	struct http http;
	char name[REFERENCE_MAX + 1]; /* HOST[:PORT] */
	char repository[REFERENCE_MAX + sizeof("library/")];
	char ca_file[PATH_MAX];
	bool has_looked; /* whether credentials have been looked up */
	struct credentials credentials;
	struct error no_credentials; /* why the lookup failed, if it did */
	char *authorization;
};

int registry_open(struct registry *registry, const struct reference *reference, uint64_t stall_ms,
		  struct error *err);

/* Fills REQUEST's file from PATH within the repository, such as "manifests/latest". */
int registry_fetch(struct registry *registry, const char *path, struct http_request request,
		   struct error *err);
