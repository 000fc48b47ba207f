#include "auth.h"

#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text_file.h"

#define LEAST_KEY_BYTES 16
#define MAX_KEY_BYTES KIB
#define MAC_BYTES 20
#define BLANKS " \t\r\n"

static int make_key_file(const char *path, struct error *err)
{
	AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	uint8_t bytes[MAC_BYTES];
	char hex[2 * MAC_BYTES + 1];

	if (file < 0)
		return errno == EEXIST ? 0 : fail_errno(err, "cannot make the key file %s", path);
	randombytes_buf(bytes, sizeof(bytes));
	/* Some of E2B's SDKs take no other form. */
	if (dprintf(file, "e2b_%s\n", sodium_bin2hex(hex, sizeof(hex), bytes, sizeof(bytes))) < 0 ||
	    fsync(file) < 0) {
		error_set(err, errno, "cannot write the key file %s", path);
		unlink(path);
		return -1;
	}
	say("made a new key in %s", path);
	return 0;
}

static int take_key(struct server *server, const char *text, const char *origin, struct error *err)
{
	const char *key = text + strspn(text, BLANKS);
	size_t size = 0;

	while (key[size] > ' ' && key[size] <= '~')
		size++;
	if (size < LEAST_KEY_BYTES || key[size + strspn(key + size, BLANKS)])
		return fail(err,
			    "the key in %s must be one word of ASCII, of at least %d characters",
			    origin, LEAST_KEY_BYTES);
	return crypto_hash_sha256(server->key, (const uint8_t *)key, size);
}

int auth_read_key(struct server *server, struct error *err)
{
	const char *path = server->options.key_file, *given = getenv("E2B_API_KEY");

	if (!path && !given)
		return fail(err,
			    "the server needs a key: set E2B_API_KEY, or give --key-file FILE, "
			    "which is made if it is missing");
	if (!path)
		return take_key(server, given, "E2B_API_KEY", err) ?: unsetenv("E2B_API_KEY");
	AUTO_FREE char *text =
		make_key_file(path, err) < 0 ? NULL : text_file_read(path, MAX_KEY_BYTES, err);
	return text ? take_key(server, text, path, err) : -1;
}

/* It compares hashes, so that the timing does not reveal even the key's length. */
bool auth_is_key(const struct server *server, const char *text)
{
	const char *key = text ? text_after(text, "Bearer ") ?: text : "";
	uint8_t hash[crypto_hash_sha256_BYTES];

	crypto_hash_sha256(hash, (const uint8_t *)key, strlen(key));
	return sodium_memcmp(hash, server->key, sizeof(hash)) == 0;
}

void auth_make_token(const struct server *server, enum auth_purpose purpose, const char *name,
		     const char *claim, char token[AUTH_TOKEN_BYTES])
{
	char subject[256] = "", hex[2 * MAC_BYTES + 1];
	uint8_t mac[crypto_auth_BYTES];

	text_append(subject, sizeof(subject), "%d %s %s", purpose, claim, name);
	crypto_auth(mac, (const uint8_t *)subject, strlen(subject), server->key);
	token[0] = '\0';
	text_append(token, AUTH_TOKEN_BYTES, "%s-%s", claim,
		    sodium_bin2hex(hex, sizeof(hex), mac, MAC_BYTES));
}

static bool is_same(const char *given, const char *right)
{
	return strlen(given) == strlen(right) && sodium_memcmp(given, right, strlen(right)) == 0;
}

bool auth_check_token(const struct server *server, enum auth_purpose purpose, const char *name,
		      const char *token, char claim[AUTH_TOKEN_BYTES])
{
	char right[AUTH_TOKEN_BYTES];

	if (!token)
		return false;
	snprintf(claim, AUTH_TOKEN_BYTES, "%.*s", (int)MIN(strspn(token, "0123456789abcdef"), 32),
		 token);
	auth_make_token(server, purpose, name, claim, right);
	return is_same(token, right);
}

bool auth_is_signed(const struct server *server, const struct http *http, const char *name,
		    const char *id)
{
	const char *expiry = http_parameter(http, "signature_expiration");
	char token[AUTH_TOKEN_BYTES], right[64] = "v1_";
	uint8_t hash[crypto_hash_sha256_BYTES];
	AUTO_FREE char *subject = NULL;
	uint64_t expiry_s;

	auth_make_token(server, AUTH_ACCESS, name, id, token);
	if ((expiry && (!text_to_number(expiry, UINT64_MAX, &expiry_s) ||
			expiry_s < clock_wall_ms() / MS_PER_S)) ||
	    asprintf(&subject, "%s:%s:%s:%s%s%s", http_parameter(http, "path") ?: "",
		     strcmp(http->method, "POST") == 0 ? "write" : "read",
		     http_parameter(http, "username") ?: "", token, expiry ? ":" : "",
		     expiry ?: "") < 0)
		return false;
	crypto_hash_sha256(hash, (const uint8_t *)subject, strlen(subject));
	sodium_bin2base64(right + strlen(right), sizeof(right) - strlen(right), hash, sizeof(hash),
			  sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
	return is_same(http_parameter(http, "signature") ?: "", right);
}
