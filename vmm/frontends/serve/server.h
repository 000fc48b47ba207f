/*
 * vmm serve: E2B's API over libvmm. Each connection has a thread, whose calls block. All that the
 * server knows of a sandbox is in that sandbox's record, so a restart loses nothing.
 *
 *   listener.c    accepts connections, and starts their threads
 *   dispatch.c    checks who may make a request, and calls its function from routes.c
 *   reply.c       writes responses and errors, as JSON and as Connect RPC
 *   sandbox.c     presents a sandbox as E2B's clients expect it
 *   timeout.c     keeps its timeout, and auto_pause.c pauses it when that is due
 *   ports.c       forwards requests to its ports, with the jailed parser in port/
 */
#pragma once

#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>

#include "frontend.h"
#include "http.h"
#include "jail_parent.h"
#include "members.h"
#include "policy.h"

#define SERVER_MAX_MESSAGE_BYTES (2 * MIB)
#define SERVER_KEEPALIVE_MS 15000
#define SERVER_LOCKS 256
#define SERVER_STATUSES 600

struct server {
	struct serve_options options;
	struct vmm_config config; /* of every sandbox, with the root of the template "base" */
	struct vmm_command defaults;
	struct policy ceiling;
	char domain[NAME_BYTES + 8];
	SSL_CTX *tls;
	uint8_t key[crypto_auth_KEYBYTES]; /* a hash of the operator's */

	pthread_mutex_t locks[SERVER_LOCKS]; /* by name; held while a state changes */
	pthread_mutex_t admission;
	uint64_t pending[2]; /* under `admission`: how many are being made, by enum quota */
	int auto_pause_event;

	atomic_uint connections, changes, spools;
	atomic_ulong responses[SERVER_STATUSES];
};

/* A sandbox as it was at the last sandbox_read(). */
struct sandbox {
	struct vmm_sandbox *handle;
	char name[64], id[32], template[256];
	char request[32]; /* a hash of the creation's body, if it had an Idempotency-Key */
	enum vmm_state state;
	uint64_t cpus, memory_bytes, disk_bytes;
	bool is_ours; /* the server has made it; otherwise it is the operator's */
	bool is_paused, has_open_ports;
	enum timeout_action {
		ON_TIMEOUT_KILL,
		ON_TIMEOUT_PAUSE,
		ON_TIMEOUT_PAUSE_AND_RESUME,
		ON_TIMEOUT_STOP,
	} on_timeout;
	uint64_t timeout_ms; /* as it was last asked for */
	uint64_t saved_ms;   /* what was left of that when it was paused */
	uint64_t pause_at_ms, expires_at_ms;
};

enum call_style {
	CALL_PLAIN,
	CALL_UNARY,
	CALL_STREAM,
};

#define PORT_PARSER_EXECUTABLE "vmm-port"

/* The jailed parser of ports' responses, which a client's connection keeps between requests. */
struct port_parser {
	struct jail jail;
	char sandbox_id[32];
};

struct call {
	struct server *server;
	struct http *http;
	struct port_parser *parser;
	enum call_style style;
	bool is_inside;	   /* for a process, file or port, and not the sandbox itself */
	char operand[128]; /* what the route's * stands for */
	json_t *body;
	struct sandbox sandbox;
	char user[256]; /* in the guest; empty for the default user */
};

/* A route sends its own response, unless it fails. */
typedef int route_fn(struct call *call, struct error *err);

route_fn create_sandbox, create_forks;					       /* create.c */
route_fn list_sandboxes, list_running, list_all, list_one;		       /* list.c */
route_fn removed_list;							       /* removed.c */
route_fn lifecycle_kill, lifecycle_remove, lifecycle_timeout, lifecycle_pause; /* lifecycle.c */
route_fn lifecycle_connect;						       /* lifecycle.c */
route_fn egress_update;							       /* egress.c */
route_fn templates_snapshot, templates_list_snapshots;			       /* templates.c */
route_fn templates_remove, templates_list;				       /* templates.c */
route_fn metrics_of_sandbox, metrics_for_prometheus;			       /* metrics.c */
route_fn audit_send_diff, audit_send_log, audit_send_report;		       /* audit_routes.c */
route_fn audit_link_report, audit_send_key;				       /* audit_routes.c */
route_fn process_start, process_connect, process_list, process_signal;	       /* process.c */
route_fn input_send, input_stream, input_close, input_resize;		       /* input.c */
route_fn files_stat, files_make_directory, files_move, files_remove;	       /* files.c */
route_fn files_list, files_watch;					       /* files.c */
route_fn transfer_download, transfer_upload;				       /* transfer.c */
route_fn assets_serve;							       /* assets.c */

/* listener.c: the first two return descriptors. The third serves until a signal comes. */
int listener_open(const char *text, struct socket_address *bound, struct error *err);
int listener_catch_signals(struct error *err);
void listener_run(struct server *server, int listener, int signals);

/*
 * dispatch.c: serves a request whose head has been read. If REFUSAL is set, it sends that instead.
 */
void dispatch_request(struct server *server, struct http *http, struct port_parser *parser,
		      const struct error *refusal);

/* ports.c: passes the request on to this port of the call's sandbox. */
int ports_forward(struct call *call, uint16_t port, struct error *err);

/* assets.c */
bool assets_have(const char *path);

/* auto_pause.c */
int auto_pause_start(struct server *server, struct error *err);

/* files.c: opens a file as the call's user. The operation is cancelled if the client leaves. */
int files_open(const struct call *call, struct vmm_file_options options, struct vmm_file **file,
	       struct error *err);

/* process.c: reads the id from a message's `process`. */
int process_select(const json_t *message, uint64_t *id, struct error *err);

/* process.c: reads the size from a message's `pty`, if it has one. */
int process_read_size(const json_t *message, uint64_t *rows, uint64_t *columns, struct error *err);

/* templates.c: makes the template NAME the root of CONFIG. */
int templates_choose(const char *name, struct vmm_config *config, struct error *err);

enum quota {
	QUOTA_SANDBOXES,
	QUOTA_SNAPSHOTS,
};

/* quota.c: reserves room for COUNT more. Release it once they have been made, or have failed. */
int quota_reserve(struct server *server, enum quota quota, uint64_t count, struct error *err);
void quota_release(struct server *server, enum quota quota, uint64_t count);

struct egress {
	struct texts allow, deny;
};

/*
 * egress.c: gives CONFIG the rules that NETWORK, which may be NULL, asks for, and records the
 * request in a label. EGRESS starts as zero, and owns the lists.
 */
int egress_apply(const struct server *server, const json_t *network, bool allows_internet,
		 struct egress *egress, struct texts *labels, struct vmm_config *config,
		 struct error *err);
void egress_free(struct egress *egress);
