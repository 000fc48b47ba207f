#include "trust.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "fd.h"
#include "tree.h"
#include "variables.h"
#include "wire.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define MAX_FILE_BYTES (4 * MIB)
#define MAX_FILES 1024

static const char *const bundles[] = { WIRE_USUAL_BUNDLES };
static const char *const additions[] = { "/usr/local/share/ca-certificates",
					 "/etc/pki/ca-trust/source/anchors",
					 "/etc/pki/trust/anchors",
					 "/etc/ca-certificates/trust-source/anchors" };

/* Several names often lead to one file. */
struct seen {
	size_t count;
	struct {
		dev_t device;
		ino_t inode;
	} files[MAX_FILES];
};

/* A file may have a private key in it too, which must not get to a guest. */
void trust_copy(const char *pem, size_t size, FILE *out)
{
	const char *end = pem + size;

	while ((pem = memmem(pem, (size_t)(end - pem), BEGIN, strlen(BEGIN)))) {
		const char *body = pem + strlen(BEGIN), *after = body + strcspn(body, "-");

		if (strncmp(after, END, strlen(END)) == 0)
			fprintf(out, "%.*s" END "\n", (int)(after - pem), pem);
		pem = after;
	}
}

static bool is_new(struct seen *seen, const struct stat *status)
{
	for (size_t i = 0; i < seen->count; i++)
		if (seen->files[i].device == status->st_dev &&
		    seen->files[i].inode == status->st_ino)
			return false;
	if (seen->count == MAX_FILES)
		return false;
	seen->files[seen->count].device = status->st_dev;
	seen->files[seen->count++].inode = status->st_ino;
	return true;
}

/* Returns false if the file cannot be read or has no certificate. */
static bool add_file(int directory, const char *path, struct seen *seen, FILE *out)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	long before = ftell(out);
	struct stat status;
	size_t size;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	if (!is_new(seen, &status))
		return true;
	AUTO_FREE char *text = fd_read_all(fd, MAX_FILE_BYTES, &size);
	if (text)
		trust_copy(text, size, out);
	return ftell(out) > before;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_directory(int parent, const char *path, struct seen *seen, FILE *out)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct stat status;

	if (!listing || fstat(fd, &status) < 0 || !is_new(seen, &status))
		return;
	for (const char *name; (name = tree_next(listing));) {
		add_directory(fd, name, seen, out);
		add_file(fd, name, seen, out);
	}
}

void trust_add_roots(FILE *out)
{
	FOR_EACH (path, bundles)
		if (add_file(AT_FDCWD, *path, &(struct seen){ 0 }, out))
			return;
}

int trust_add_extras(const char *const *variables, FILE *out, struct error *err)
{
	static const char *const names[] = { "SSL_CERT_FILE", "CURL_CA_BUNDLE",
					     "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS" };
	AUTO_FREE char *directories = strdup(variables_get(variables, "SSL_CERT_DIR") ?: "");
	struct seen seen = { 0 };
	struct stat status;
	int result = 0;

	FOR_EACH (path, bundles)
		if (stat(*path, &status) == 0)
			is_new(&seen, &status);
	if (stat("/etc/ssl/certs", &status) == 0)
		is_new(&seen, &status);
	FOR_EACH (path, additions)
		add_directory(AT_FDCWD, *path, &seen, out);
	for (char *rest = directories, *path; (path = strsep(&rest, ":"));)
		add_directory(AT_FDCWD, path, &seen, out);
	FOR_EACH (name, names) {
		const char *path = variables_get(variables, *name);

		if (path && !add_file(AT_FDCWD, path, &seen, out))
			result = fail(err, "%s names %s, which has no PEM certificate to be read",
				      *name, path);
	}
	return result;
}
