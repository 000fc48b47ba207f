/* The connections to a supervisor. Each carries one request, and waits for its final reply. */
#pragma once

#include "request.h"
#include "task.h"

#define CLIENTS_MAX 512

/* What a client's final reply waits for. */
enum client_wait {
	WAIT_REQUEST,  /* It has not sent its request yet, or that is being handled. */
	WAIT_TURN,     /* Its request cannot be handled yet, and is tried again in each turn. */
	WAIT_JOB,      /* The end of the run or the creation that it has asked for. */
	WAIT_READY,    /* The guest has booted or woken. */
	WAIT_SAVED,    /* The end of a snapshot, a sleep or a migration. */
	WAIT_STOPPED,  /* The guest has ended. */
	WAIT_REMOVED,  /* The sandbox has been erased. */
	WAIT_TETHER,   /* Likewise, and if the client leaves first, the sandbox is removed. */
	WAIT_TASK,     /* Its own task has finished. If the client leaves, that is killed. */
	WAIT_RUNNING,  /* The program of a background command has been loaded. */
	WAIT_ATTACHED, /* A background command has finished, and the client has all its output. */
	WAIT_FED,      /* A background command has taken all the client's input. */
	WAIT_KILLED,   /* The task that it has sent SIGKILL has ended. */
	WAIT_NOTHING,  /* It has had its final reply, or has left. */
};

struct client {
	int socket;
	bool is_readable;
	struct request request; /* It is kept only until it has been handled. */
	int done;		/* As in struct task_fds, or -1. */
	enum client_wait wait;

	struct task *task;     /* The one that it waits for, or NULL. */
	bool awaits_start;     /* It has not been told yet that the task runs. */
	uint32_t attachment;   /* The number of its streams in the session while they last, or 0. */
	uint64_t missed_bytes; /* The output that had left the backlog before it could be read. */
};

struct clients {
	bool has_caller;
	bool has_lost_tether; /* A client in WAIT_TETHER has left, and nothing is done yet. */
	uint64_t accept_after_ns;
	size_t count;
	struct client *items[CLIENTS_MAX];
};

/* Takes SOCKET. Returns NULL if there is no memory. */
struct client *clients_add(struct clients *clients, int socket);

void clients_watch(struct clients *clients, int listener, struct pollset *set);
void clients_accept(struct clients *clients, int listener);

/* Frees those that wait for nothing. */
void clients_sweep(struct clients *clients);

size_t clients_count(const struct clients *clients, enum client_wait wait);

/* These send a reply that is not the final one to all who WAIT. */
void clients_notify(struct clients *clients, enum client_wait wait, enum reply_kind kind,
		    uint64_t value, const char *text);
void clients_warn(struct clients *clients, enum client_wait wait, const char *text);

/* Sends the final reply: success with FD, which may be -1, or ERR if RESULT is negative. */
void client_finish(struct client *client, int result, int fd, const struct error *err);
void clients_finish(struct clients *clients, enum client_wait wait, int result, int fd,
		    const struct error *err);

/* The task is kept for as long as the client is. */
void client_follow(struct client *client, enum client_wait wait, struct task *task);

/* Follows a background command, and gives STDIO to the session. WAIT says for what. */
void client_attach(struct client *client, enum client_wait wait, struct task *task, int stdio[3],
		   bool ends_input);

/* The session is done with that ATTACHMENT. */
void clients_note_detached(struct clients *clients, uint32_t attachment, uint64_t missed_bytes);

/* The session has gone, so each client that is still attached fails with WHY. */
void clients_lose_attachments(struct clients *clients, const struct outcome *why);

static inline bool client_is_attached(const struct client *client)
{
	return client->wait == WAIT_ATTACHED || client->wait == WAIT_FED;
}
