/*
 * vmm serve: E2B's API over libvmm. Each connection has a thread, whose calls block. All that is
 * known of a sandbox is in its record, so the server has nothing to lose.
 *
 *   listener.c   the socket, the threads and the end
 *   dispatch.c   who may call what, and routes.c, what there is
 *   reply.c      answers and errors, in JSON and as Connect RPC has them
 *   box.c        a sandbox as E2B sees it
 *   timeout.c    its timeout, which a pause stops, and keeper.c, its pause at that timeout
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

	pthread_mutex_t locks[SERVER_LOCKS]; /* by a sandbox's name, around a change of its state */
	pthread_mutex_t admission;
	uint64_t pending[2]; /* under that: the sandboxes and the snapshots that are being made */
	int keeper_event;

	atomic_uint connections, changes, spools;
	atomic_ulong answers[SERVER_STATUSES];
};

/* A sandbox as it was when it was last looked at. */
struct box {
	struct vmm_sandbox *sandbox;
	char name[64], id[32], template[256];
	char request[32]; /* a hash of the one that made it, if that had an Idempotency-Key */
	enum vmm_state state;
	uint64_t cpus, memory_bytes, disk_bytes;
	bool is_ours; /* the server has made it; otherwise it is the operator's */
	bool is_paused, has_open_ports;
	enum box_ending {
		BOX_KILL,
		BOX_PAUSE,
		BOX_PAUSE_AND_RESUME,
		BOX_STOP,
	} ending;	     /* at its timeout */
	uint64_t timeout_ms; /* as it was last asked for */
	uint64_t saved_ms;   /* what was left of that when it was paused */
	uint64_t pause_at_ms, expires_at_ms;
};

enum call_style {
	CALL_PLAIN,
	CALL_UNARY,
	CALL_STREAM,
};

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
	bool is_inside;	   /* it is for what runs in the sandbox, and not about the sandbox */
	char operand[128]; /* what the route's * stands for */
	json_t *body;
	struct box box;
	char user[256]; /* in the guest; empty for the usual one */
};

/* Each has answered, unless it fails. */
typedef int route_fn(struct call *call, struct error *err);

route_fn create_sandbox, create_forks;				       /* create.c */
route_fn list_sandboxes, list_running, list_all, list_one;	       /* list.c */
route_fn removed_list;						       /* removed.c */
route_fn life_kill, life_remove, life_timeout, life_pause;	       /* life.c */
route_fn life_connect, life_health;				       /* life.c */
route_fn egress_update;						       /* egress.c */
route_fn templates_snapshot, templates_list_snapshots;		       /* templates.c */
route_fn templates_remove, templates_list;			       /* templates.c */
route_fn metrics_of_sandbox, metrics_for_prometheus;		       /* metrics.c */
route_fn evidence_diff, evidence_audit, evidence_report;	       /* evidence.c */
route_fn evidence_link, evidence_key;				       /* evidence.c */
route_fn process_start, process_connect, process_list, process_signal; /* process.c */
route_fn input_send, input_stream, input_close, input_resize;	       /* input.c */
route_fn files_stat, files_make_directory, files_move, files_remove;   /* files.c */
route_fn files_list, files_watch;				       /* files.c */
route_fn transfer_download, transfer_upload;			       /* transfer.c */
route_fn assets_serve;						       /* assets.c */

/* listener.c: the first two return descriptors, and the third when a signal has come. */
int listener_open(const char *text, struct socket_address *bound, struct error *err);
int listener_catch_signals(struct error *err);
void listener_run(struct server *server, int listener, int signals);

/* dispatch.c: answers a request whose head has been read, or else with REFUSAL. */
void dispatch_request(struct server *server, struct http *http, struct port_parser *parser,
		      const struct error *refusal);

/* ports.c: passes the request on to this port of the call's sandbox. */
int ports_forward(struct call *call, uint16_t port, struct error *err);

/* assets.c */
bool assets_have(const char *path);

/* keeper.c */
int keeper_start(struct server *server, struct error *err);

/* files.c: opens a file as the call's user, for as long as the client stays. */
int files_open(const struct call *call, struct vmm_file_options options, struct vmm_file **file,
	       struct error *err);

/* process.c: the id that a message's `process` names. */
int process_select(const json_t *message, uint64_t *id, struct error *err);

/* process.c: the size of its `pty`, if it has one. */
int process_read_size(const json_t *message, uint64_t *rows, uint64_t *columns, struct error *err);

/* templates.c: whether the server has made it. */
bool templates_is_ours(const struct vmm_snapshot_info *snapshot);

/* templates.c: sets CONFIG's root. */
int templates_choose(const char *name, struct vmm_config *config, struct error *err);

enum quota {
	QUOTA_SANDBOXES,
	QUOTA_SNAPSHOTS,
};

/* quota.c: room for COUNT more, until it is released. By then they exist, or never will. */
int quota_reserve(struct server *server, enum quota quota, uint64_t count, struct error *err);
void quota_release(struct server *server, enum quota quota, uint64_t count);

struct egress {
	struct texts allow, deny;
};

/*
 * egress.c: gives CONFIG what NETWORK asks for, which may be NULL, and adds a label that remembers
 * it. The lists are in EGRESS, which starts as zero.
 */
int egress_apply(const struct server *server, const json_t *network, bool allows_internet,
		 struct egress *egress, struct texts *labels, struct vmm_config *config,
		 struct error *err);
void egress_free(struct egress *egress);
