#include "key.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "home.h"
#include "pages.h"
#include "vmm.h"

#define FILE_NAME "audit.ed25519"

static_assert(sizeof(struct key) == crypto_sign_SECRETKEYBYTES, "it is libsodium's secret key");

/* If several processes make a key at once, the first to give its file the name wins. */
static int make(int keys, struct key *key, struct error *err)
{
	AUTO_CLOSE int changing = home_begin_change(keys, err);
	char hidden[1 + HOME_ID_LENGTH + 1] = ".";
	uint8_t public[sizeof(key->public)];

	if (changing < 0)
		return -1;
	home_new_id(hidden + 1);
	crypto_sign_keypair(public, (uint8_t *)key);
	AUTO_CLOSE int fd = openat(keys, hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	int result = 0;
	if (fd < 0 || fd_write_all(fd, key, sizeof(*key)) < 0 || fsync(fd) < 0 ||
	    (linkat(keys, hidden, keys, FILE_NAME, 0) < 0 && errno != EEXIST) || fsync(keys) < 0)
		result = fail_errno(err, "cannot write the key of the logs in " HOME_IN_WORDS);
	unlinkat(keys, hidden, 0);
	return result;
}

/* If the public key did not match the seed, nobody could verify the signatures. */
static bool is_valid(const struct key *key)
{
	uint8_t public[sizeof(key->public)];
	struct key derived;

	crypto_sign_seed_keypair(public, (uint8_t *)&derived, key->seed);
	sodium_memzero(&derived, sizeof(derived));
	return memcmp(public, key->public, sizeof(public)) == 0;
}

static int load(struct key *key, bool may_make, struct error *err)
{
	AUTO_CLOSE int keys = home_open(HOME_KEYS, err);

	if (keys < 0)
		return -1;
	if (faccessat(keys, FILE_NAME, F_OK, AT_SYMLINK_NOFOLLOW) < 0) {
		if (!may_make)
			return fail_as(
				err, VMM_ERROR_NOT_FOUND,
				"no log has been signed here; give `--key` what `vmm audit key` "
				"prints on the log's host");
		if (make(keys, key, err) < 0)
			return -1;
	}
	AUTO_CLOSE int fd = openat(keys, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : fd_read_at(fd, key, sizeof(*key), 0);
	if (size < 0)
		return fail_errno(err, "cannot read " HOME_KEYS "/" FILE_NAME " in " HOME_IN_WORDS);
	return size == sizeof(*key) && is_valid(key)
		       ? 0
		       : fail(err, HOME_KEYS "/" FILE_NAME " in " HOME_IN_WORDS
					     " is damaged; restore it, or remove it for a new key");
}

const struct key *key_load(bool may_make, struct error *err)
{
	struct key *key = pages_reserve(PAGE_BYTES, err);

	if (!key)
		return NULL;
	if (madvise(key, PAGE_BYTES, MADV_WIPEONFORK) < 0 ||
	    madvise(key, PAGE_BYTES, MADV_DONTDUMP) < 0)
		error_set(err, errno, "cannot keep the key of the logs to this process");
	else if (load(key, may_make, err) == 0)
		return key;
	munmap(key, PAGE_BYTES);
	return NULL;
}
