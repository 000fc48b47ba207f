/* Downloads with libcurl, with redirects, retries and limits on size and time. */
#pragma once

#include <curl/curl.h>

#include "error.h"

/* Only one thread at a time may use it. */
struct http {
	CURL *curl;
	uint64_t stall_ms;
	int cancel;	     /* once this is readable, a fetch fails within a second; or -1 */
	bool allows_plain;   /* HTTP without TLS */
	const char *ca_file; /* a file of more certificate authorities to trust, or NULL */
	bool was_answered;   /* the server exists, so a failed connection is retried */
};

struct http_request {
	const char *url;
	const char *accept, *authorization, *form; /* may be NULL; with a form, it is a POST */
	int file;				   /* an empty file for the body of a success */
	uint64_t max_bytes;
	_Atomic uint64_t *received_bytes; /* for progress, or NULL */
	bool is_probe;			  /* it is not retried */
};

struct http_reply {
	long status;
	uint64_t size; /* the bytes that are in the file */
	bool has_stalled, is_untrusted;
	char redirect_origin[256]; /* set if a redirect led to another origin */
	char challenge[2 * KIB];   /* WWW-Authenticate */
	char error_body[2 * KIB];  /* the start of the body of a failure */
	uint64_t retry_after_s;
};

int http_open(struct http *http, struct error *err);
void http_close(struct http *http);

/* Succeeds for any HTTP status. A transient failure is retried several times first. */
int http_fetch(struct http *http, const struct http_request *request, struct http_reply *reply,
	       struct error *err);
