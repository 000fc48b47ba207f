/* Downloads, with redirects, retries and bounds. */
#pragma once

#include <curl/curl.h>

#include "error.h"

struct http {
	CURL *curl;
	uint64_t stall_ms;
	bool allows_plain;   /* HTTP without TLS */
	const char *issuers; /* a file of more authorities to trust, or NULL */
	bool was_answered;   /* so a failure to connect is not a wrong name */
};

struct http_request {
	const char *url;
	const char *accept, *authorization, *form; /* may be NULL; with a form, it is a POST */
	int file;				   /* empty; gets the body of a success */
	uint64_t max_bytes;
	const char *activity; /* for progress, or NULL */
	bool is_probe;	      /* one attempt is enough */
};

struct http_reply {
	long status;
	uint64_t size; /* of what is in the file */
	bool has_stalled, is_untrusted;
	char stranger[256];	 /* who answered, after a redirect to another origin */
	char challenge[2 * KIB]; /* WWW-Authenticate */
	char complaint[2 * KIB]; /* the start of the body of a failure */
	uint64_t retry_after_s;
};

int http_open(struct http *http, struct error *err);

/* Any status is a success of this function. Those that may pass have been tried several times. */
int http_fetch(struct http *http, const struct http_request *request, struct http_reply *reply,
	       struct error *err);
