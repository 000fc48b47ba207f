#include "http.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text.h"

#define MAX_ATTEMPTS 4 /* in a row that make no progress */
#define MAX_RESUMPTIONS 50
#define MAX_REDIRECTS 8L
#define FIRST_PAUSE_MS 250
#define LONGEST_PAUSE_S 30
#define SLOWEST_BYTES_PER_S 100L

struct transfer {
	CURL *curl;
	int cancel;
	const struct http_request *request;
	struct http_reply *reply;
	bool has_begun;
	uint64_t error_body_bytes;
	struct error failure;
};

int http_open(struct http *http, struct error *err)
{
	http->curl = curl_easy_init();
	return http->curl ? 0 : fail(err, "cannot set up libcurl");
}

void http_close(struct http *http)
{
	curl_easy_cleanup(http->curl);
	http->curl = NULL;
}

/* Waits up to WAIT_MS for that. */
static bool is_cancelled(int cancel, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = cancel, .events = POLLIN }, 1, wait_ms) > 0;
}

static int keep(struct transfer *transfer, const char *data, size_t size)
{
	const struct http_request *request = transfer->request;
	struct http_reply *reply = transfer->reply;
	struct error *err = &transfer->failure;

	/* A server that ignores the range sends the file from its start. */
	if (!transfer->has_begun && reply->status == 200)
		reply->size = 0;
	transfer->has_begun = true;
	if (!range_fits(reply->size, size, request->max_bytes))
		return fail(err, "it sends more than the %lu bytes that it should",
			    request->max_bytes);
	if (lseek(request->file, (off_t)reply->size, SEEK_SET) < 0 ||
	    fd_write_all(request->file, data, size) < 0)
		return fail_errno(err, "cannot keep what it sends");
	reply->size += size;
	if (request->received_bytes)
		*request->received_bytes = reply->size;
	return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static size_t receive(char *data, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	struct http_reply *reply = transfer->reply;

	(void)one;
	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &reply->status);
	if (reply->status == 200 || reply->status == 206)
		return keep(transfer, data, size) < 0 ? 0 : size;
	transfer->error_body_bytes += size;
	text_append(reply->error_body, sizeof(reply->error_body), "%.*s", (int)size, data);
	return transfer->error_body_bytes < MIB ? size : 0;
}

/*
 * libcurl calls this at least once a second. It reads the body of a redirect to its end, and shows
 * none of it to receive().
 */
static int watch(void *context, curl_off_t total, curl_off_t received, curl_off_t to_send,
		 curl_off_t sent)
{
	struct transfer *transfer = context;
	long status = 0;

	(void)total, (void)to_send, (void)sent;
	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status / 100 == 3 && received > (curl_off_t)MIB)
		return fail(&transfer->failure, "it sends a redirect that does not end");
	return is_cancelled(transfer->cancel, 0);
}

/* CURLOPT_CAINFO would replace the system's authorities, and a redirect may need those. */
static CURLcode trust_more(CURL *curl, void *context, void *ca_file)
{
	(void)curl;
	return SSL_CTX_load_verify_locations(context, ca_file, NULL) ? CURLE_OK
								     : CURLE_SSL_CACERT_BADFILE;
}

static void configure(const struct http *http)
{
	const char *protocols = http->allows_plain ? "http,https" : "https";
	const char *authorities = getenv("SSL_CERT_FILE");
	long stall_s = (long)MIN(align_up(http->stall_ms, MS_PER_S) / MS_PER_S, 86400);
	CURL *curl = http->curl;

	curl_easy_reset(curl);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "vmm");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, protocols);
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, protocols);
	/* libcurl sends the Authorization header to no other scheme, host or port. */
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, stall_s);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall_s);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, SLOWEST_BYTES_PER_S);
	curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (authorities && authorities[0])
		curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
	if (http->ca_file) {
		curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, trust_more);
		curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, http->ca_file);
	}
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
				     const char *value)
{
	AUTO_FREE char *line = NULL;

	if (!value || asprintf(&line, "%s: %s", name, value) < 0)
		return headers;
	return curl_slist_append(headers, line);
}

/* One header may hold several challenges (RFC 9110, 11.6.1). */
static const char *find_bearer(const char *header)
{
	bool is_quoted = false, starts_item = true;

	for (const char *at = header; *at; at++) {
		if (starts_item && strncasecmp(at, "Bearer ", strlen("Bearer ")) == 0)
			return at;
		starts_item = !is_quoted && (*at == ',' || (starts_item && *at == ' '));
		is_quoted ^= *at == '"';
		at += is_quoted && *at == '\\' && at[1];
	}
	return NULL;
}

/* Of several challenges, a Bearer one is preferred. */
static void read_headers(CURL *curl, struct http_reply *reply)
{
	struct curl_header *header;
	curl_off_t pause_s = 0;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &pause_s);
	reply->retry_after_s = (uint64_t)MAX(pause_s, 0);
	for (size_t i = 0;
	     curl_easy_header(curl, "WWW-Authenticate", i, CURLH_HEADER, -1, &header) == CURLHE_OK;
	     i++)
		if (!i || find_bearer(header->value))
			snprintf(reply->challenge, sizeof(reply->challenge), "%s",
				 find_bearer(header->value) ?: header->value);
}

/* Returns the length of the URL's SCHEME://HOST[:PORT]. */
static size_t origin_size(const char *url)
{
	size_t scheme = strcspn(url, "/");

	scheme += strspn(url + scheme, "/");
	return scheme + strcspn(url + scheme, "/?#");
}

static void note_redirect(CURL *curl, const char *asked, struct http_reply *reply)
{
	const char *last = NULL;
	long redirects = 0;

	curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
	curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &last);
	size_t size = redirects && last ? origin_size(last) : 0;
	if (size && (size != origin_size(asked) || strncasecmp(last, asked, size) != 0))
		snprintf(reply->redirect_origin, sizeof(reply->redirect_origin), "%.*s", (int)size,
			 last);
}

static CURLcode attempt(struct http *http, const struct http_request *request,
			struct http_reply *reply, struct error *err)
{
	struct transfer transfer = {
		.curl = http->curl, .cancel = http->cancel, .request = request, .reply = reply
	};
	struct curl_slist *headers = add_header(add_header(NULL, "Accept", request->accept),
						"Authorization", request->authorization);
	char detail[CURL_ERROR_SIZE] = "", range[32];

	*reply = (struct http_reply){ .size = reply->size < request->max_bytes ? reply->size : 0 };
	configure(http);
	snprintf(range, sizeof(range), "%lu-", reply->size);
	curl_easy_setopt(http->curl, CURLOPT_URL, request->url);
	curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(http->curl, CURLOPT_RANGE, reply->size ? range : NULL);
	curl_easy_setopt(http->curl, CURLOPT_WRITEDATA, &transfer);
	curl_easy_setopt(http->curl, CURLOPT_XFERINFODATA, &transfer);
	curl_easy_setopt(http->curl, CURLOPT_ERRORBUFFER, detail);
	if (request->form) {
		curl_easy_setopt(http->curl, CURLOPT_POSTFIELDS, request->form);
		curl_easy_setopt(http->curl, CURLOPT_FOLLOWLOCATION, 0L);
	}
	CURLcode code = curl_easy_perform(http->curl);
	curl_easy_setopt(http->curl, CURLOPT_ERRORBUFFER, NULL);
	read_headers(http->curl, reply);
	note_redirect(http->curl, request->url, reply);
	http->was_answered |= reply->status != 0;
	reply->is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION;
	curl_slist_free_all(headers);
	reply->has_stalled = code == CURLE_OPERATION_TIMEDOUT;
	if (transfer.failure.text[0])
		*err = transfer.failure;
	else if (reply->has_stalled)
		error_set(err, 0, "it has stalled for %g s; see `--stall-timeout`",
			  (double)http->stall_ms / MS_PER_S);
	else
		error_set(err, 0, "%s", detail[0] ? detail : curl_easy_strerror(code));
	return transfer.error_body_bytes >= MIB ? CURLE_OK : code;
}

static bool is_transient(const struct http *http, CURLcode code, const struct http_reply *reply)
{
	static const CURLcode breaks[] = {
		CURLE_PARTIAL_FILE, CURLE_GOT_NOTHING,	CURLE_RECV_ERROR,	 CURLE_SEND_ERROR,
		CURLE_HTTP2,	    CURLE_HTTP2_STREAM, CURLE_OPERATION_TIMEDOUT
	};
	static const long busy[] = { 408, 429, 500, 502, 503, 504 };

	if (code == CURLE_COULDNT_CONNECT || code == CURLE_SSL_CONNECT_ERROR)
		return http->was_answered;
	FOR_EACH (known, breaks)
		if (code == *known)
			return true;
	FOR_EACH (known, busy)
		if (code == CURLE_OK && reply->status == *known)
			return reply->retry_after_s <= LONGEST_PAUSE_S;
	return false;
}

int http_fetch(struct http *http, const struct http_request *request, struct http_reply *reply,
	       struct error *err)
{
	uint64_t furthest = reply->size = 0;
	CURLcode code;

	for (int failures = 0, resumptions = 0;;) {
		code = attempt(http, request, reply, err);
		bool has_advanced = reply->size > furthest && resumptions++ < MAX_RESUMPTIONS;

		furthest = MAX(furthest, reply->size);
		failures = has_advanced ? 0 : failures + 1;
		/* To retry after a stall with no progress would only double the wait. */
		if (request->is_probe || !is_transient(http, code, reply) ||
		    failures == MAX_ATTEMPTS || (reply->has_stalled && !has_advanced))
			break;
		int pause_ms = MAX(FIRST_PAUSE_MS << failures,
				   (int)(MIN(reply->retry_after_s, LONGEST_PAUSE_S) * MS_PER_S));
		if (is_cancelled(http->cancel, pause_ms))
			break;
	}
	if (code != CURLE_OK)
		return -1;
	if (ftruncate(request->file, (off_t)reply->size) < 0 ||
	    lseek(request->file, 0, SEEK_SET) < 0)
		return fail_errno(err, "cannot keep what it sends");
	return 0;
}
