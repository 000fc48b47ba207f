/* This uses OpenSSL, which unlike libsodium has code for the CPU's SHA instructions. */
#include "digest.h"

#include <openssl/evp.h>
#include <string.h>

#include "text.h"

static const struct algorithm {
	const char *prefix;
	size_t digits;
	const EVP_MD *(*get)(void);
} algorithms[] = { { "sha256:", 64, EVP_sha256 }, { "sha512:", 128, EVP_sha512 } };

int digest_check_form(const char *digest, struct error *err)
{
	FOR_EACH (algorithm, algorithms) {
		const char *digits = text_after(digest, algorithm->prefix);

		if (digits && strspn(digits, "0123456789abcdef") == algorithm->digits &&
		    !digits[algorithm->digits])
			return 0;
	}
	return fail(err, "'%.160s' is not a sha256 or sha512 digest", digest);
}

int digest_check(const char *expected, const char *found, struct error *err)
{
	return strcmp(expected, found) == 0
		       ? 0
		       : fail(err, "its digest is wrong: it should be %s, and is %s", expected,
			      found);
}

int hash_begin(struct hash *hash, const char *like, struct error *err)
{
	FOR_EACH (algorithm, algorithms) {
		if (!text_after(like, algorithm->prefix))
			continue;
		*hash = (struct hash){ EVP_MD_CTX_new(), algorithm->prefix };
		if (hash->context && EVP_DigestInit_ex(hash->context, algorithm->get(), NULL))
			return 0;
	}
	return fail(err, "OpenSSL cannot compute a digest like %s", like);
}

void hash_add(struct hash *hash, const void *data, size_t size)
{
	EVP_DigestUpdate(hash->context, data, size);
}

void hash_end(struct hash *hash, char digest[DIGEST_BYTES])
{
	uint8_t bytes[EVP_MAX_MD_SIZE];
	unsigned size = 0;

	EVP_DigestFinal_ex(hash->context, bytes, &size);
	snprintf(digest, DIGEST_BYTES, "%s", hash->prefix);
	for (unsigned i = 0; i < size; i++)
		text_append(digest, DIGEST_BYTES, "%02x", bytes[i]);
	hash_free(hash);
}

void hash_free(struct hash *hash)
{
	EVP_MD_CTX_free(hash->context);
	hash->context = NULL;
}
