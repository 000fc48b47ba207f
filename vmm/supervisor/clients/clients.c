#include "clients.h"

#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"

#define RETRY_MS 5

struct client *clients_add(struct clients *clients, int socket)
{
	struct client *client = malloc(sizeof(*client));

	if (!client) {
		close(socket);
		return NULL;
	}
	*client = (struct client){ socket, .done = -1 };
	return clients->items[clients->count++] = client;
}

void clients_watch(struct clients *clients, int listener, struct pollset *set)
{
	bool is_paused = clients->accept_after_ns && clock_now_ns() < clients->accept_after_ns;

	pollset_add(set, is_paused || clients->count == CLIENTS_MAX ? -1 : listener, POLLIN,
		    &clients->has_caller);
	if (is_paused)
		pollset_add_deadline(set, clients->accept_after_ns);
	FOR_EACH_IN (client, clients)
		pollset_add(set, client->socket, POLLIN, &client->is_readable);
}

void clients_accept(struct clients *clients, int listener)
{
	if (!clients->has_caller)
		return;
	int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (socket >= 0)
		clients_add(clients, socket);
	/* With no descriptor to spare, the listener stays readable and we would spin. */
	else if (errno != EAGAIN)
		clients->accept_after_ns = clock_after_ms(RETRY_MS);
}

static void client_free(struct client *client)
{
	if (client->task)
		client->task->users--;
	if (client->task && client->attachment)
		session_send(client->task->session, SESSION_DETACH, client->attachment, 0);
	request_free(&client->request);
	fd_close(&client->done);
	fd_close(&client->socket);
	free(client);
}

void clients_sweep(struct clients *clients)
{
	size_t count = 0;

	FOR_EACH_IN (client, clients) {
		if (client->wait == WAIT_NOTHING)
			client_free(client);
		else
			clients->items[count++] = client;
	}
	clients->count = count;
}

size_t clients_count(const struct clients *clients, enum client_wait wait)
{
	size_t count = 0;

	for (size_t i = 0; i < clients->count; i++)
		count += clients->items[i]->wait == wait;
	return count;
}

void clients_notify(struct clients *clients, enum client_wait wait, enum reply_kind kind,
		    uint64_t value, const char *text)
{
	FOR_EACH_IN (client, clients)
		if (client->wait == wait)
			reply_text(client->socket, kind, value, "%s", text);
}

void clients_warn(struct clients *clients, enum client_wait wait, const char *text)
{
	clients_notify(clients, wait, REPLY_WARNING, 0, text);
}

void client_finish(struct client *client, int result, int fd, const struct error *err)
{
	if (result < 0)
		reply_result(client->socket, result, err);
	else
		reply_send(client->socket, &(struct reply){ .kind = REPLY_EXIT }, fd);
	client->wait = WAIT_NOTHING;
}

void clients_finish(struct clients *clients, enum client_wait wait, int result, int fd,
		    const struct error *err)
{
	FOR_EACH_IN (client, clients)
		if (client->wait == wait)
			client_finish(client, result, fd, err);
}

void client_follow(struct client *client, enum client_wait wait, struct task *task)
{
	client->wait = wait;
	client->task = task;
	task->users++;
}

void client_attach(struct client *client, enum client_wait wait, struct task *task, int stdio[3],
		   bool ends_input)
{
	struct session *session = task->session;
	const struct session_attach attach = { task->id, wait == WAIT_ATTACHED, ends_input };

	client_follow(client, wait, task);
	client->attachment = session->attachments++ % INT32_MAX + 1;
	session_send_fds(
		session,
		(struct session_request){ SESSION_ATTACH, client->attachment, .attach = attach },
		(int[]){ fd_take(&stdio[0]), fd_take(&stdio[1]), fd_take(&stdio[2]) }, 3);
}

void clients_note_detached(struct clients *clients, uint32_t attachment, uint64_t missed_bytes)
{
	FOR_EACH_IN (client, clients) {
		if (!attachment || client->attachment != attachment)
			continue;
		client->attachment = 0;
		client->missed_bytes = missed_bytes;
	}
}

void clients_lose_attachments(struct clients *clients, const struct outcome *why)
{
	struct error err = why->why;

	err.code = (int)why->value;
	FOR_EACH_IN (client, clients)
		if (client->attachment && client_is_attached(client))
			client_finish(client, -1, -1, &err);
}
