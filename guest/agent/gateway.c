/* All files are in memory, so none gets into the sandbox's disk or an image built there. */
#include "gateway.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "forwarder.h"
#include "setup.h"
#include "text.h"
#include "tree.h"
#include "wire.h"

#define FILES "/dev/.vmm/"
#define BUNDLE FILES "ca-bundle.pem"
#define AUTHORITIES FILES "ca-extra.pem"
#define SYSTEMD_SETTINGS "/run/systemd/system.conf.d/vmm.conf"
#define MAX_BUNDLE_BYTES (4 * MIB)

static const char *const trust_variables[] = {
	"SSL_CERT_FILE=" BUNDLE,
	"CURL_CA_BUNDLE=" BUNDLE,
	"GIT_SSL_CAINFO=" BUNDLE,
	"REQUESTS_CA_BUNDLE=" BUNDLE,
	"PIP_CERT=" BUNDLE,
	"AWS_CA_BUNDLE=" BUNDLE,
	"CARGO_HTTP_CAINFO=" BUNDLE,
	"NODE_EXTRA_CA_CERTS=" AUTHORITIES,
	"APT_CONFIG=" FILES "apt.conf",
};

static struct {
	char *text;
	size_t size;
	const char *authorities, *roots;
	bool has_joined, has_bundle;
	/*
	 * When the guest's own CA bundle had last changed, at the time that we made ours from it.
	 */
	struct timespec bundle_time;
} config;

#define FOR_EACH_FIELD(field)                                                  \
	for (char *(field) = config.text; (field) < config.text + config.size; \
	     (field) += strlen(field) + 1)

/* Replaces a file in one step, so that a reader gets either the old text or the new. */
static int put(const char *path, const char *first, const char *second)
{
	char draft[128];

	snprintf(draft, sizeof(draft), "%s.new", path);
	AUTO_CLOSE int fd = tree_make_parents(path, 0755) < 0
				    ? -1
				    : open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	return fd < 0 || fd_write_all(fd, first, strlen(first)) < 0 ||
			       fd_write_all(fd, second, strlen(second)) < 0
		       ? -1
		       : rename(draft, path);
}

void gateway_refresh_trust(void)
{
	static const char *const bundles[] = { WIRE_USUAL_BUNDLES };
	struct stat status = { 0 };
	AUTO_CLOSE int fd = -1;
	size_t size;

	if (!config.authorities)
		return;
	FOR_EACH (path, bundles)
		if (fd < 0)
			fd = open(*path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	fstat(fd, &status);
	if (config.has_bundle &&
	    !memcmp(&status.st_ctim, &config.bundle_time, sizeof(status.st_ctim)))
		return;
	AUTO_FREE char *own = fd_read_all(fd, MAX_BUNDLE_BYTES, &size);
	config.has_bundle = put(BUNDLE, config.authorities, own && size ? own : config.roots ?: "") == 0;
	config.bundle_time = status.st_ctim;
}

void gateway_export_trust(void)
{
	FOR_EACH (variable, trust_variables)
		if (config.authorities)
			putenv((char *)*variable);
}

void gateway_export_placeholders(void)
{
	FOR_EACH_FIELD (field)
		if (*field == WIRE_VARIABLE)
			putenv(field + 1);
}

/* Gives systemd's services the same variables as commands. No variable has a space or a quote. */
static int export_to_systemd(void)
{
	char line[32 * KIB] = "";

	FOR_EACH (variable, trust_variables)
		if (config.authorities)
			text_append(line, sizeof(line), " %s", *variable);
	FOR_EACH_FIELD (field)
		if (*field == WIRE_VARIABLE)
			text_append(line, sizeof(line), " %s", field + 1);
	return line[0] && text_append(line, sizeof(line), "\n")
		       ? put(SYSTEMD_SETTINGS, "[Manager]\nDefaultEnvironment=", line)
		       : 0;
}

/* The mount covers the name itself, even if that is a link to a resolver's file. */
static int point_at_name_server(struct error *err)
{
	if (root_setup_resolver(err) < 0)
		return -1;
	if (put(FILES "resolv.conf", "nameserver " WIRE_GATEWAY_TEXT "\n", "") < 0 ||
	    mounts_cover(ROOT_SETUP_RESOLVER, FILES "resolv.conf") < 0)
		return fail_errno(err, "cannot mount " ROOT_SETUP_RESOLVER);
	return 0;
}

static int apply(struct error *err)
{
	bool publishes = false;

	config.authorities = config.roots = NULL;
	config.has_bundle = false;
	FOR_EACH_FIELD (field) {
		if (*field == WIRE_AUTHORITIES)
			config.authorities = field + 1;
		else if (*field == WIRE_ROOTS)
			config.roots = field + 1;
		publishes |= *field == WIRE_PUBLISHES;
	}
	gateway_refresh_trust();
	if ((config.authorities &&
	     (put(AUTHORITIES, config.authorities, "") < 0 ||
	      put(FILES "apt.conf", "Acquire::https::CAInfo \"" BUNDLE "\";\n", "") < 0)) ||
	    (parameter(WIRE_SETUP_INIT) && export_to_systemd() < 0))
		return fail_errno(err, "cannot write to " FILES);
	bool is_first = !config.has_joined;
	config.has_joined = true;
	if (is_first && (network_use_gateway(err) < 0 || point_at_name_server(err) < 0))
		return -1;
	if (forwarder_listen(publishes) < 0)
		return fail_errno(err, "cannot listen on port %d", WIRE_FORWARDER_PORT);
	return 0;
}

int gateway_join(const void *text, size_t size, struct error *err)
{
	if (config.has_joined && size == config.size && memcmp(text, config.text, size) == 0)
		return 0;
	char *copy = calloc(1, size + 1);
	if (!copy)
		return fail(err, "out of memory");
	free(config.text);
	config.text = memcpy(copy, text, config.size = size);
	return apply(err);
}

bool gateway_has_joined(void)
{
	return config.has_joined;
}

int gateway_start(struct error *err)
{
	struct iovec given = parameters_part(WIRE_PART_NETWORK);

	return root_setup_has_gateway() ? gateway_join(given.iov_base ?: "", given.iov_len, err)
					: 0;
}

/* In /proc/net/snmp, a line of names is followed by one of numbers. */
static uint64_t read_counter(const char *table, const char *line_start, const char *name)
{
	const char *names = strstr(table, line_start), *at = names ? strstr(names, name) : NULL;
	const char *number = at ? strchr(at, '\n') : NULL;

	for (; number && names <= at; names++)
		if (*names == ' ')
			number = strchr(number + 1, ' ');
	return number ? strtoull(number, NULL, 10) : 0;
}

/* With no name server set, a lookup goes to a port of the guest's own, where nobody listens. */
bool gateway_was_missed(void)
{
	static uint64_t misses;
	uint64_t before = misses;
	char table[4 * KIB];

	if (config.has_joined || strcmp(parameter(WIRE_SETUP_NETWORK) ?: "", "none") != 0 ||
	    file_read_text("/proc/net/snmp", table, sizeof(table)) < 0)
		return false;
	misses = read_counter(table, "Ip:", " OutNoRoutes") +
		 read_counter(table, "\nUdp:", " NoPorts");
	return misses != before;
}
