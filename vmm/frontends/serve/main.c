/* vmm-serve's options and start. */
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "auth.h"
#include "clock.h"
#include "confine.h"
#include "program.h"

static int set_defaults(struct server *server, struct error *err)
{
	struct serve_options *options = &server->options;
	struct vmm_config *config = &server->config;

	options->listen = options->listen ?: "127.0.0.1:3000";
	options->max_sandboxes = options->max_sandboxes ?: 64;
	options->max_snapshots = options->max_snapshots ?: 256;
	options->max_connections = options->max_connections ?: 512;
	options->max_upload_bytes = options->max_upload_bytes ?: 4 * GIB;
	options->max_timeout_ms = options->max_timeout_ms ?: 24UL * 3600 * MS_PER_S;
	options->timeout_ms = options->timeout_ms ?: 30 * MS_PER_S;
	config->ceiling = config->allow;
	config->allow = NULL;
	if (!!config->image + !!config->rootfs + !!config->from + !!config->pool > 1)
		return fail(err, "give only one of --image, --rootfs, --from and --pool");
	if (config->rootfs && access(config->rootfs, R_OK) < 0)
		return fail_errno(err, "cannot read %s", config->rootfs);
	if (!options->certificate != !options->private_key)
		return fail(err, "TLS needs both --tls-cert and --tls-key");
	return policy_parse(config->ceiling, config->deny, &server->ceiling, err);
}

static void ignore_image(void *context, const struct vmm_image_info *image)
{
	(void)context;
	(void)image;
}

static void match_pool(void *context, const struct vmm_pool_info *pool)
{
	const char **wanted = context;

	if (*wanted && strcmp(*wanted, pool->name) == 0)
		*wanted = NULL;
}

static int check_pool(const char *name, struct error *err)
{
	if (LIBVMM(err, vmm_pool_list, match_pool, &name) < 0)
		return -1;
	return name ? fail(err, "there is no pool %s; see vmm pool ls", name) : 0;
}

/* Pulls the base template's image at the start, so that no client has to wait for that. */
static int provide_base(const struct vmm_config *config, struct error *err)
{
	const struct vmm_image_options options = { sizeof(options), .jail = config->jail,
						   .warn = say_warning, .progress = say_progress };
	struct vmm_config trial = { 0 };

	if (config->pool)
		return check_pool(config->pool, err);
	if (config->from)
		return templates_choose(config->from, &trial, err) < 0 || !trial.from
			       ? fail(err, "there is no snapshot %s; see vmm snapshot ls",
				      config->from)
			       : 0;
	if (!config->image || vmm_image_list(config->image, ignore_image, NULL, NULL) == 0)
		return 0;
	int result = LIBVMM(err, vmm_image_pull, config->image, &options);
	say_done();
	return result;
}

static int choose_domain(struct server *server, uint16_t port, struct error *err)
{
	const char *given = server->options.domain;
	char name[sizeof(server->domain)];

	if (given)
		text_append(server->domain, sizeof(server->domain), "%s", given);
	else
		text_append(server->domain, sizeof(server->domain), "localhost:%u", port);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(server->domain, ":"), server->domain);
	const char *rest = server->domain + strlen(name);
	uint64_t number;
	return name_normalize(name) && (!*rest || text_to_number(rest + 1, UINT16_MAX, &number))
		       ? 0
		       : fail(err, "--domain '%.80s' is not NAME[:PORT]", server->domain);
}

/* Each command that is followed takes five descriptors. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static void announce(const struct server *server, const struct socket_address *bound)
{
	char text[ADDRESS_TEXT_BYTES];
	struct address address;

	address_from_socket(&bound->any, &address);
	address_format(&address, text);
	bool brackets = !address_is_ipv4(&address);
	if (!server->tls && strcmp(address_classify(&address).name ?: "", "loopback") != 0)
		say("warning: without --tls-cert, the key crosses the network in the clear");
	say("serving on http%s://%s%s%s:%u", server->tls ? "s" : "", brackets ? "[" : "", text,
	    brackets ? "]" : "", ntohs(bound->ipv4.sin_port));
}

static int serve(struct server *server, struct error *err)
{
	const struct serve_options *options = &server->options;
	struct socket_address bound;
	int listener, signals;

	if (set_defaults(server, err) < 0 || auth_read_key(server, err) < 0 ||
	    program_keep(PORT_PARSER_EXECUTABLE, err) < 0 ||
	    (options->certificate &&
	     !(server->tls = peer_prepare_tls(options->certificate, options->private_key, err))) ||
	    (listener = listener_open(options->listen, &bound, err)) < 0 ||
	    choose_domain(server, ntohs(bound.ipv4.sin_port), err) < 0 ||
	    provide_base(&server->config, err) < 0 || (signals = listener_catch_signals(err)) < 0)
		return -1;
	/* Only now, since a pull may have run the user's credential helper. */
	confine(CONFINE_PARENT);
	if (auto_pause_start(server, err) < 0)
		return -1;
	announce(server, &bound);
	listener_run(server, listener, signals);
	return 0;
}

int main(int argc, char **argv)
{
	static struct server server = { .locks = { [0 ... SERVER_LOCKS - 1] =
							   PTHREAD_MUTEX_INITIALIZER },
					.admission = PTHREAD_MUTEX_INITIALIZER };
	static struct invocation invocation;
	struct error err;

	frontend_parse("serve", argv + MIN(argc, 1), &invocation);
	server.options = invocation.serve;
	server.config = invocation.config;
	server.defaults = invocation.command;
	allow_many_files();
	/*
	 * A fixed threshold keeps large messages out of the threads' heaps, which would never
	 * shrink.
	 */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	json_object_seed(0);
	/* Other threads are still running, so no exit handler may run. */
	_exit(serve(&server, &err) < 0 ? say("%s", err.text) : EXIT_SUCCESS);
}
