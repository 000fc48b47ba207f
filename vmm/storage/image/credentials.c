#include "credentials.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "program.h"
#include "reference.h"
#include "text.h"
#include "text_file.h"

#define HUB_KEY "https://index." REFERENCE_HUB "/v1/"
#define TOKEN_USER "<token>"		     /* a helper's user name for a refresh token */
#define NOTHING_KEPT "credentials not found" /* what a helper says when it has none */

static const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && text[0] ? text : NULL;
}

/* A key may be a whole URL, and Docker's own registry has several names. */
static bool is_key_of(const char *key, const char *registry)
{
	const char *host = text_after(key, "https://") ?: text_after(key, "http://") ?: key;

	if (strcmp(registry, REFERENCE_HUB) == 0)
		host = text_after(host, "index.") ?: text_after(host, "registry-1.") ?: host;
	return strcspn(host, "/") == strlen(registry) &&
	       strncasecmp(host, registry, strlen(registry)) == 0;
}

static json_t *look_up(json_t *table, const char *registry)
{
	const char *key;
	json_t *value;

	if (json_object_get(table, registry))
		return json_object_get(table, registry);
	json_object_foreach (table, key, value)
		if (is_key_of(key, registry))
			return value;
	return NULL;
}

static const char *encode(const char *user, const char *password)
{
	AUTO_FREE char *pair = NULL;
	int size = user && password ? asprintf(&pair, "%s:%s", user, password) : -1;
	unsigned char *encoded = size < 0 ? NULL : malloc((size_t)size / 3 * 4 + 5);

	if (encoded)
		EVP_EncodeBlock(encoded, (unsigned char *)pair, size);
	return (char *)encoded;
}

/*
 * The helper's output goes to OUT. If the helper fails, its output is the reason and holds no
 * secret, so it may be shown.
 */
static int run_helper(const char *program, const char *key, int out, uint64_t timeout_ms,
		      struct error *err)
{
	AUTO_CLOSE int in = fd_holding(key, strlen(key));
	const struct program helper = { (const char *[]){ program, "get", NULL },
					.fds = { in, out }, 2 };
	int status = lseek(in, 0, SEEK_SET) < 0 ? -1 : program_run(&helper, timeout_ms);
	char said[256] = "";

	if (status < 0)
		return errno == ETIMEDOUT
			       ? fail(err, "it has not answered in time; see `--stall-timeout`")
			       : fail_errno(err, "cannot start it");
	fd_read_at(out, said, sizeof(said) - 1, 0);
	said[strcspn(said, "{\r\n")] = '\0';
	return !status || strstr(said, NOTHING_KEPT)
		       ? 0
		       : fail(err, "%s", said[0] ? said : "it gives no reason");
}

static int ask_helper(const char *name, const char *registry, uint64_t timeout_ms,
		      struct credentials *credentials, struct error *err)
{
	const char *key = strcmp(registry, REFERENCE_HUB) == 0 ? HUB_KEY : registry;
	AUTO_CLOSE int out = fd_holding("", 0);
	char program[NAME_MAX];

	snprintf(program, sizeof(program), "docker-credential-%s", name);
	if (run_helper(program, key, out, timeout_ms, err) < 0)
		return fail_within(err, "%s, which %s names, has failed: ", program,
				   credentials->file);
	lseek(out, 0, SEEK_SET);
	const json_t *answer = json_loadfd(out, 0, NULL);
	const char *user = text_at(answer, "Username"), *secret = text_at(answer, "Secret");
	if (user && strcmp(user, TOKEN_USER) == 0)
		credentials->refresh_token = secret;
	else if (user)
		credentials->basic = encode(user, secret);
	return 0;
}

int credentials_find(const char *registry, uint64_t timeout_ms, struct credentials *credentials,
		     struct error *err)
{
	const char *directory = getenv("DOCKER_CONFIG");
	json_error_t problem;

	*credentials = (struct credentials){ 0 };
	if (directory && directory[0])
		text_append(credentials->file, PATH_MAX, "%s/config.json", directory);
	else
		text_append(credentials->file, PATH_MAX, "%s/.docker/config.json",
			    getenv("HOME") ?: "~");
	if (access(credentials->file, R_OK) < 0)
		return 0;
	AUTO_FREE char *text = text_file_read(credentials->file, MIB, err);
	if (!text || !text[strspn(text, " \t\r\n")])
		return text ? 0 : -1;
	json_t *config = json_loads(text, 0, &problem);
	/* The parser's own message is left out, since it may quote a secret. */
	if (!config)
		return fail(err, "%s, line %d: this is not JSON", credentials->file, problem.line);

	const json_t *entry = look_up(json_object_get(config, "auths"), registry);
	const char *helper =
		json_string_value(look_up(json_object_get(config, "credHelpers"), registry))
			?: text_at(config, "credsStore");
	credentials->basic =
		text_at(entry, "auth")
			?: encode(text_at(entry, "username"), text_at(entry, "password"));
	credentials->refresh_token = text_at(entry, "identitytoken");
	credentials->token = text_at(entry, "registrytoken");
	return helper && helper[0] ? ask_helper(helper, registry, timeout_ms, credentials, err) : 0;
}
