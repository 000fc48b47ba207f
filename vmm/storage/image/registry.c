#include "registry.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "confine.h"
#include "fd.h"
#include "text.h"
#include "vmm.h"

#define HUB_HOST "registry-1." REFERENCE_HUB
#define URL_BYTES (4 * KIB)

/* Who has last renewed the authorization that a request carries. */
enum renewal {
	NOT_RENEWED,
	RENEWED_ELSEWHERE,
	RENEWED_HERE
};

static bool is_loopback(const char *name)
{
	char host[INET_ADDRSTRLEN + 1];
	struct in_addr address;

	snprintf(host, sizeof(host), "%.*s", (int)strcspn(name, ":"), name);
	return strcmp(host, "localhost") == 0 || text_after(name, "[::1]") ||
	       (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static bool is_listed(const char *name, const char *list)
{
	for (size_t size; list && *list; list += size + (list[size] != '\0')) {
		size = strcspn(list, ", ");
		if (size == strlen(name) && strncmp(list, name, size) == 0)
			return true;
	}
	return false;
}

static void make_url(const struct registry *registry, const struct http *http, const char *path,
		     char url[URL_BYTES])
{
	snprintf(url, URL_BYTES, "%s://%s/v2/%s%s%s", http->allows_plain ? "http" : "https",
		 strcmp(registry->name, REFERENCE_HUB) == 0 ? HUB_HOST : registry->name,
		 path ? registry->repository : "", path ? "/" : "", path ?: "");
}

/* Even where plain HTTP is allowed, TLS is used if the registry speaks it. */
static void choose_scheme(const struct registry *registry, struct http *http)
{
	AUTO_CLOSE int file = fd_holding("", 0);
	struct http_reply reply;
	struct error ignored;
	char url[URL_BYTES];

	make_url(registry, http, NULL, url);
	http_fetch(http,
		   &(struct http_request){
			   .url = url, .file = file, .max_bytes = MIB, .is_probe = true },
		   &reply, &ignored);
	http->allows_plain = !reply.status && !reply.is_untrusted;
}

/* As in Docker, a registry on loopback is never reached through a proxy. */
static void bypass_proxy(void)
{
	const char *others = getenv("no_proxy") ?: getenv("NO_PROXY") ?: "";
	AUTO_FREE char *all = NULL;

	if (strcmp(others, "*") != 0 && asprintf(&all, "localhost,127.0.0.0/8,::1,%s", others) >= 0)
		setenv("no_proxy", all, true);
}

int registry_open(struct registry *registry, struct http *http, const struct reference *reference,
		  struct error *err)
{
	const char *usual = getenv("VMM_REGISTRY");
	bool is_official = !reference->registry[0] && !strchr(reference->repository, '/');

	*registry = (struct registry){ .lock = PTHREAD_MUTEX_INITIALIZER };
	text_append(registry->name, sizeof(registry->name), "%s",
		    reference->registry[0] ? reference->registry
		    : usual && usual[0]	   ? usual
					   : REFERENCE_HUB);
	text_append(registry->repository, sizeof(registry->repository), "%s%s",
		    is_official ? "library/" : "", reference->repository);
	if (strpbrk(registry->name, "/@?# "))
		return fail_as(err, VMM_ERROR_INVALID, "VMM_REGISTRY is HOST[:PORT], not %s",
			       registry->name);
	if (strpbrk(registry->repository, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return fail_as(err, VMM_ERROR_INVALID,
			       "a name in a registry has no capital letters");
	text_append(registry->ca_file, sizeof(registry->ca_file), "/etc/docker/certs.d/%s/ca.crt",
		    registry->name);
	http->ca_file = access(registry->ca_file, R_OK) == 0 ? registry->ca_file : NULL;
	bypass_proxy();
	if (http_open(http, err) < 0)
		return -1;
	if (is_loopback(registry->name) ||
	    is_listed(registry->name, getenv("VMM_INSECURE_REGISTRIES")))
		choose_scheme(registry, http);
	return 0;
}

/*
 * Reads a parameter of a challenge, which may be quoted (RFC 9110, 11.2). VALUE is empty if there
 * is none.
 */
static void read_parameter(const char *challenge, const char *wanted, char value[URL_BYTES])
{
	for (const char *at = challenge + strcspn(challenge, " "); *at;) {
		at += strspn(at, " ,");
		size_t size = strcspn(at, "= ,");
		bool is_wanted = size == strlen(wanted) && strncasecmp(at, wanted, size) == 0;
		char *out = value;

		at += size + strspn(at + size, " =");
		bool is_quoted = *at == '"';
		for (at += is_quoted; *at && *at != (is_quoted ? '"' : ','); at++)
			*out++ = *(at += is_quoted && *at == '\\' && at[1]);
		at += *at == '"';
		*out = '\0';
		if (is_wanted)
			return;
	}
	value[0] = '\0';
}

static int refuse(const struct registry *registry, const struct http_reply *reply,
		  struct error *err)
{
	const struct credentials *credentials = &registry->credentials;
	json_auto_t *body = json_loads(reply->error_body, 0, NULL);
	const char *words = json_string_value(
		json_object_get(json_array_get(json_object_get(body, "errors"), 0), "message"));
	long status = reply->status;
	bool is_redirected = reply->redirect_origin[0];
	bool is_denied = (status == 401 || status == 403) && !is_redirected;

	error_set(err, 0, "%s%s%s%s answers %ld%s%.200s%s", registry->name,
		  is_redirected ? " redirects to " : "", reply->redirect_origin,
		  is_redirected ? ", which" : "", status, words ? " (" : "", words ?: "",
		  words ? ")" : "");
	if (is_denied && registry->no_credentials.text[0])
		text_append(err->text, sizeof(err->text), "; it wants credentials, and %s",
			    registry->no_credentials.text);
	else if (is_denied &&
		 (credentials->basic || credentials->refresh_token || credentials->token))
		text_append(err->text, sizeof(err->text),
			    "; check the name, and the credentials from %s", credentials->file);
	else if (is_denied)
		text_append(err->text, sizeof(err->text),
			    "; check the name, or give credentials with: docker login %s",
			    registry->name);
	else if (status == 404)
		text_append(err->text, sizeof(err->text),
			    "; it is not found there, so check the name and the tag");
	else if (status == 429 && reply->retry_after_s)
		text_append(err->text, sizeof(err->text),
			    "; it has had too many requests, so try again in %lu s",
			    reply->retry_after_s);
	else if (status == 429)
		text_append(err->text, sizeof(err->text),
			    "; it has had too many requests, so try again later");
	err->code = status == 404 ? VMM_ERROR_NOT_FOUND : VMM_ERROR_HOST;
	return -1;
}

/* To be freed. It comes from a file or a server, and must not end its header early. */
static char *make_header(const char *scheme, const char *secret, struct error *err)
{
	char *header = NULL;

	if (strpbrk(secret, "\r\n") || asprintf(&header, "%s %s", scheme, secret) < 0) {
		error_set(err, 0, "a token or a password has a line break in it");
		return NULL;
	}
	return header;
}

static int authorize(struct registry *registry, const char *scheme, const char *secret,
		     struct error *err)
{
	free(registry->authorization);
	registry->authorization = make_header(scheme, secret, err);
	return registry->authorization ? 1 : -1;
}

static void add_field(char *query, size_t capacity, const char *name, const char *value)
{
	char *escaped = value[0] ? curl_easy_escape(NULL, value, 0) : NULL;

	if (escaped)
		text_append(query, capacity, "%s%s=%s", query[0] ? "&" : "", name, escaped);
	curl_free(escaped);
}

static int fetch_token(struct registry *registry, struct http *http, const char *challenge,
		       struct error *err)
{
	const struct credentials *credentials = &registry->credentials;
	const char *refresh = credentials->refresh_token;
	char url[2 * URL_BYTES], value[URL_BYTES], query[4 * URL_BYTES] = "";
	AUTO_FREE char *basic = credentials->basic && !refresh
					? make_header("Basic", credentials->basic, err)
					: NULL;
	AUTO_CLOSE int file = fd_holding("", 0);
	struct http_reply reply;

	read_parameter(challenge, "service", value);
	add_field(query, sizeof(query), "service", value);
	snprintf(value, sizeof(value), "repository:%s:pull", registry->repository);
	add_field(query, sizeof(query), "scope", value);
	read_parameter(challenge, "realm", url);
	if (refresh) {
		add_field(query, sizeof(query), "grant_type", "refresh_token");
		add_field(query, sizeof(query), "refresh_token", refresh);
		add_field(query, sizeof(query), "client_id", "vmm");
	} else {
		text_append(url, sizeof(url), "%c%s", strchr(url, '?') ? '&' : '?', query);
	}
	const struct http_request request = { .url = url,
					      .authorization = basic,
					      .form = refresh ? query : NULL,
					      .file = file,
					      .max_bytes = MIB };
	if (http_fetch(http, &request, &reply, err) < 0)
		return fail_within(err, "the token service of %s: ", registry->name);
	if (reply.status != 200)
		return refuse(registry, &reply, err);
	json_auto_t *answer = json_loadfd(file, 0, NULL);
	const json_t *usual = json_object_get(answer, "token");
	const char *token = json_string_value(
		json_string_length(usual) ? usual : json_object_get(answer, "access_token"));
	return token ? authorize(registry, "Bearer", token, err)
		     : fail(err, "the token service of %s gives no token", registry->name);
}

/*
 * The user's credential helper should not inherit the confinement, so that waits for the first
 * answer. Only a registry that gives the manifest to anyone, and asks for credentials later, has
 * the helper run confined.
 */
static void confine_once(void)
{
	static bool is_confined;

	if (!is_confined)
		confine(CONFINE_PARENT);
	is_confined = true;
}

/*
 * Returns 1 if there is a new authorization to try. A failed lookup of credentials is no error,
 * since a public image needs none.
 */
static int meet_challenge(struct registry *registry, struct http *http, const char *challenge,
			  struct error *err)
{
	const struct credentials *credentials = &registry->credentials;

	if (!registry->has_looked &&
	    credentials_find(registry->name, http->stall_ms, &registry->credentials,
			     &registry->no_credentials) == 0)
		registry->no_credentials.text[0] = '\0';
	registry->has_looked = true;
	confine_once();
	if (strncasecmp(challenge, "Bearer ", strlen("Bearer ")) != 0)
		return credentials->basic ? authorize(registry, "Basic", credentials->basic, err)
					  : 0;
	return credentials->token ? authorize(registry, "Bearer", credentials->token, err)
				  : fetch_token(registry, http, challenge, err);
}

/*
 * Returns 1 if the request is to be made again, since a token may expire at any time. If another
 * thread has renewed the one that was USED, that is tried first. Whoever we were redirected to gets
 * no credentials.
 */
static int renew(struct registry *registry, struct http *http, const struct http_reply *reply,
		 const char *used, enum renewal *renewal, struct error *err)
{
	if (reply->status != 401 || reply->redirect_origin[0] || *renewal == RENEWED_HERE)
		return 0;
	bool is_stale = strcmp(used ?: "", registry->authorization ?: "") != 0;
	*renewal = is_stale && *renewal == NOT_RENEWED ? RENEWED_ELSEWHERE : RENEWED_HERE;
	return *renewal == RENEWED_HERE ? meet_challenge(registry, http, reply->challenge, err) : 1;
}

/* It is called with the lock, which it releases while it downloads. */
static int fetch(struct registry *registry, struct http *http, struct http_request request,
		 struct error *err)
{
	enum renewal renewal = NOT_RENEWED;
	struct http_reply reply;

	for (int goes_on = 1; goes_on;) {
		AUTO_FREE char *used =
			registry->authorization ? strdup(registry->authorization) : NULL;

		request.authorization = used;
		pthread_mutex_unlock(&registry->lock);
		int result = http_fetch(http, &request, &reply, err);
		pthread_mutex_lock(&registry->lock);
		if (result < 0)
			return fail_within(err, "%s: ", registry->name);
		if ((goes_on = renew(registry, http, &reply, used, &renewal, err)) < 0)
			return -1;
	}
	confine_once();
	return reply.status == 200 || reply.status == 206 ? 0 : refuse(registry, &reply, err);
}

int registry_fetch(struct registry *registry, struct http *http, const char *path,
		   struct http_request request, struct error *err)
{
	char url[URL_BYTES];

	make_url(registry, http, path, url);
	request.url = url;
	pthread_mutex_lock(&registry->lock);
	int result = fetch(registry, http, request, err);
	pthread_mutex_unlock(&registry->lock);
	return result;
}
