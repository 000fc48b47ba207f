#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "message.h"
#include "reply.h"
#include "room.h"
#include "sandbox.h"
#include "status.h"

#define RETRY_MS 5

struct client *clients_add(struct clients *clients, int socket)
{
	struct client *client = malloc(sizeof(*client));

	if (!client) {
		close(socket);
		return NULL;
	}
	*client = (struct client){ socket, .done = -1, .readers = { { .fd = -1 }, { .fd = -1 } },
				   .input = -1 };
	return clients->items[clients->count++] = client;
}

void client_follow(struct client *client, enum client_wait wait, struct task *task)
{
	client->wait = wait;
	client->task = task;
	task->users++;
}

static void drop(struct client *client)
{
	if (client->task)
		client->task->users--;
	FOR_EACH (reader, client->readers)
		fd_close(&reader->fd);
	if (client->parked)
		request_free(client->parked);
	free(client->parked);
	fd_close(&client->input);
	fd_close(&client->done);
	fd_close(&client->socket);
	free(client);
}

void clients_tell(struct sandbox *sandbox, enum client_wait wait, enum reply_kind kind,
		  uint64_t value, const char *text)
{
	FOR_EACH_IN (client, &sandbox->clients)
		if (client->wait == wait)
			reply_text(client->socket, kind, value, "%s", text);
}

void clients_conclude(struct sandbox *sandbox, enum client_wait wait, int result, int fd,
		      const struct error *err)
{
	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->wait != wait)
			continue;
		if (result < 0)
			reply_result(client->socket, result, err);
		else
			reply_send(client->socket, &(struct reply){ .kind = REPLY_EXIT }, fd);
		client->wait = WAIT_NOTHING;
	}
}

bool clients_have(const struct clients *clients, enum client_wait wait)
{
	for (size_t i = 0; i < clients->count; i++)
		if (clients->items[i]->wait == wait)
			return true;
	return false;
}

static bool is_attached(const struct client *client)
{
	return client->wait == WAIT_ATTACHED || client->wait == WAIT_FED;
}

static void watch_attached(struct client *client, struct pollset *set)
{
	FOR_EACH (reader, client->readers)
		backlog_reader_watch(reader, set);
	if (client->input_blocked)
		pollset_add(set, client->task->input, POLLOUT, &client->input_ready);
	else
		pollset_add(set, client->input, POLLIN, &client->input_ready);
}

void clients_watch(struct sandbox *sandbox, struct pollset *set)
{
	struct clients *clients = &sandbox->clients;
	bool paused = clients->pause_until_ns && clock_now_ns() < clients->pause_until_ns;

	pollset_add(set,
		    paused || clients->count == SANDBOX_MAX_CLIENTS ? -1
								    : sandbox->directory.listener,
		    POLLIN, &clients->has_caller);
	if (paused)
		pollset_add_deadline(set, clients->pause_until_ns);
	FOR_EACH_IN (client, clients) {
		pollset_add(set, client->socket, POLLIN, &client->ready);
		if (is_attached(client))
			watch_attached(client, set);
	}
}

static void hear_request(struct sandbox *sandbox, struct client *client)
{
	struct request request;
	struct error err;
	int result = request_receive(client->socket, &request, &err);

	client->wait = WAIT_NOTHING;
	if (result > 0)
		orders_obey(sandbox, client, &request);
	if (result < 0)
		reply_result(client->socket, result, &err);
	request_free(&request);
}

static void obey_for_task(struct task *task, const struct order *order)
{
	if (order->kind == ORDER_KILL)
		task_kill(task);
	else if (order->kind == ORDER_SIGNAL)
		task_signal(task, order->signal);
	else if (order->kind == ORDER_RESIZE)
		task_resize(task, order->rows, order->columns);
}

static void hear_order(struct sandbox *sandbox, struct client *client)
{
	struct order order;
	bool has_left =
		message_receive(client->socket, &order, sizeof(order), NULL, 0) != sizeof(order);

	if (has_left)
		order = (struct order){ .kind = ORDER_KILL };
	if (order.kind == ORDER_SIGNAL && (order.signal <= 0 || order.signal >= NSIG))
		return;
	if (client->wait == WAIT_JOB)
		job_obey(sandbox, &order);
	else if (client->wait == WAIT_TASK && has_left)
		task_abandon(client->task, "its caller has gone");
	else if (client->wait == WAIT_TETHER && has_left)
		lifecycle_remove(sandbox,
				 outcome_of(REPLY_ERROR, VMM_ERROR_STATE, "its owner has gone"));
	else if (client->wait == WAIT_TASK || (is_attached(client) && !has_left))
		obey_for_task(client->task, &order);
	if (has_left)
		client->wait = WAIT_NOTHING;
}

/* That one reader has left is no end of the command's input: another may come. */
static void pump_attached(struct client *client)
{
	FOR_EACH (reader, client->readers)
		if (reader->backlog)
			backlog_reader_pump(reader);
	if (client->input_blocked && client->task->input < 0)
		fd_close(&client->input);
	if (!client->input_ready || client->input < 0)
		return;
	ssize_t size = splice(client->input, NULL, client->task->input, NULL, WIRE_WINDOW,
			      SPLICE_F_NONBLOCK);
	bool stalled = size < 0 && errno == EAGAIN;
	client->input_blocked = stalled && !client->input_blocked;
	if (size <= 0 && !stalled)
		fd_close(&client->input);
	if (size == 0 && client->ends_input)
		task_end_input(client->task);
}

static void accept_caller(struct sandbox *sandbox)
{
	int socket = accept4(sandbox->directory.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket >= 0)
		clients_add(&sandbox->clients, socket);
	/* With no descriptor to spare, the listener stays readable and we would spin. */
	else if (errno != EAGAIN)
		sandbox->clients.pause_until_ns = clock_after_ms(RETRY_MS);
}

void clients_hear(struct sandbox *sandbox)
{
	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->ready && client->wait == WAIT_ORDER)
			hear_request(sandbox, client);
		else if (client->ready)
			hear_order(sandbox, client);
		if (is_attached(client))
			pump_attached(client);
	}
	if (sandbox->clients.has_caller)
		accept_caller(sandbox);
}

static void conclude(const struct sandbox *sandbox, struct client *client,
		     const struct outcome *outcome)
{
	if (outcome->show_console)
		reply_send(client->socket, &sandbox->console, -1);
	if (client->wait == WAIT_JOB)
		reply_with_pidfd(client->socket, outcome->kind, outcome->value, outcome->why.text);
	else
		reply_text(client->socket, outcome->kind, outcome->value, "%s", outcome->why.text);
	client->wait = WAIT_NOTHING;
}

static void succeed(struct client *client)
{
	reply_result(client->socket, 0, NULL);
	client->wait = WAIT_NOTHING;
}

/* For a client that has no task, whatever ended one is an error. */
static void refuse(const struct sandbox *sandbox, struct client *client, struct outcome why)
{
	if (why.kind != REPLY_ERROR) {
		why.kind = REPLY_ERROR;
		why.value = why.value == STATUS_NOT_FOUND    ? VMM_ERROR_NO_COMMAND
			    : why.value == STATUS_CANNOT_RUN ? VMM_ERROR_CANNOT_RUN
							     : VMM_ERROR_GUEST;
	}
	if (!why.why.text[0])
		error_set(&why.why, 0, "the command was ended before it had started");
	conclude(sandbox, client, &why);
}

static void explain_network(const struct sandbox *sandbox, int socket, uint64_t since_ms)
{
	if (sandbox->network.terms)
		network_explain(&sandbox->network, since_ms, socket);
	else if (sandbox->tasks.unrouted_at_ms >= since_ms)
		network_explain_absence(&sandbox->network, socket);
}

/* What the command may have suffered from. */
static void tell_hardship(const struct sandbox *sandbox, int socket, const struct task *task)
{
	const struct wire_strain *strain = &task->strain;

	network_warn_of_secrets(&sandbox->network, task->started_at_ms, socket);
	if (task->outcome.kind != REPLY_EXIT || task->outcome.value)
		explain_network(sandbox, socket, task->started_at_ms);
	if (strain->oom_kills)
		reply_text(socket, REPLY_OOM_KILLS, strain->oom_kills,
			   "the guest ran out of memory, and killed %lu of its processes; see "
			   "--memory",
			   strain->oom_kills);
	if (strain->refused_forks)
		reply_text(socket, REPLY_REFUSED_FORKS, strain->refused_forks,
			   "the guest reached its limit on processes, and refused %lu more; see "
			   "--pids",
			   strain->refused_forks);
	if (room_is_gone(sandbox->directory.parent))
		reply_text(socket, REPLY_WARNING, 0,
			   HOME_IN_WORDS " is full, so the guest's writes fail");
}

static void conclude_task(const struct sandbox *sandbox, struct client *client)
{
	uint64_t missed = client->readers[0].missed + client->readers[1].missed;

	if (missed)
		reply_text(
			client->socket, REPLY_WARNING, 0,
			"%lu bytes of output are missing: only the last %lu KiB of each stream is "
			"kept",
			missed, BACKLOG_BYTES / KIB);
	tell_hardship(sandbox, client->socket, client->task);
	conclude(sandbox, client, &client->task->outcome);
}

static void answer_about_task(const struct sandbox *sandbox, struct client *client)
{
	const struct task *task = client->task;

	if (client->awaits_start && task->running) {
		reply_text(client->socket, REPLY_STARTED, task->id, "%s", "");
		client->awaits_start = false;
	}
	if ((client->wait == WAIT_RUNNING && task->running) ||
	    (client->wait == WAIT_FED && (client->input < 0 || task->finished)) ||
	    (client->wait == WAIT_KILLED && (task->finished || task_is_given_up(task))))
		succeed(client);
	else if ((client->wait == WAIT_RUNNING || client->awaits_start) && task->finished)
		refuse(sandbox, client, task->outcome);
	else if (task->finished && backlog_reader_has_all(&client->readers[0]) &&
		 backlog_reader_has_all(&client->readers[1]))
		conclude_task(sandbox, client);
}

/* Whoever has ended the guest is told what it could not write, in place of a success. */
static struct outcome add_losses(const struct sandbox *sandbox, const struct client *client,
				 struct outcome outcome)
{
	const struct outcome *loss = lifecycle_loss(sandbox);
	bool is_success = outcome.kind == REPLY_EXIT && !outcome.value;

	if (loss && outcome.why.text[0] && outcome.kind != REPLY_EXIT)
		reply_text(client->socket, REPLY_WARNING, 0, "%s", outcome.why.text);
	if (loss)
		return *loss;
	if (sandbox->lost_writes.is_unflushed && is_success)
		return outcome_of(REPLY_ERROR, VMM_ERROR_GUEST, LOST_WRITES_UNFLUSHED);
	if (sandbox->lost_writes.is_unflushed)
		reply_text(client->socket, REPLY_WARNING, 0, LOST_WRITES_UNFLUSHED);
	return outcome;
}

static void answer(const struct sandbox *sandbox, struct client *client)
{
	const struct guest *guest = sandbox->guest;

	if (client->wait == WAIT_NOTHING)
		return;
	if (client->task) {
		answer_about_task(sandbox, client);
	} else if ((client->wait == WAIT_JOB && !sandbox->job.request) ||
		   (client->wait == WAIT_READY && guest && guest_is_ready(guest) &&
		    !guest->failure.known)) {
		succeed(client);
	} else if (client->wait == WAIT_READY && !guest) {
		refuse(sandbox, client, sandbox->ending);
	} else if (client->wait == WAIT_STOPPED && !guest) {
		if (sandbox->end == GUEST_FAILED)
			reply_text(client->socket, REPLY_WARNING, 0, "%s",
				   sandbox->ending.why.text);
		struct outcome outcome = add_losses(sandbox, client, outcome_of(REPLY_EXIT, 0, ""));
		conclude(sandbox, client, &outcome);
	}
}

void clients_answer(struct sandbox *sandbox)
{
	struct clients *clients = &sandbox->clients;
	size_t count = 0;

	FOR_EACH_IN (client, clients) {
		answer(sandbox, client);
		if (client->wait == WAIT_NOTHING)
			drop(client);
		else
			clients->items[count++] = client;
	}
	clients->count = count;
}

static void dismiss_owner(const struct sandbox *sandbox, struct client *client, int result,
			  const struct error *err)
{
	const struct job *job = &sandbox->job;
	const struct outcome *outcome = job->outcome.known ? &job->outcome : &sandbox->ending;

	if (result < 0)
		reply_text(client->socket, REPLY_WARNING, 0, "%s; try vmm gc", err->text);
	reply_text(client->socket, REPLY_TIMING, clock_now_ns(), "sandbox removed");
	if (job->task && job->task->finished)
		tell_hardship(sandbox, client->socket, job->task);
	else if (outcome->kind != REPLY_EXIT)
		explain_network(sandbox, client->socket, sandbox->record.created_at_ms);
	struct outcome with_losses = add_losses(sandbox, client, *outcome);
	if (sandbox->one_shot)
		conclude(sandbox, client, &with_losses);
	else
		refuse(sandbox, client, with_losses);
}

static void dismiss_remover(const struct sandbox *sandbox, const struct client *client)
{
	struct outcome outcome = add_losses(sandbox, client, outcome_of(REPLY_EXIT, 0, ""));

	if (outcome.kind == REPLY_EXIT)
		outcome.value = true; /* for a TEND: it has been removed */
	else
		error_prefix(&outcome.why, "the sandbox %s is removed, but ",
			     sandbox->directory.name);
	reply_with_pidfd(client->socket, outcome.kind, outcome.value, outcome.why.text);
}

void clients_dismiss(struct sandbox *sandbox, int result, const struct error *err)
{
	FOR_EACH_IN (client, &sandbox->clients) {
		answer(sandbox, client);
		if (client->wait == WAIT_JOB)
			dismiss_owner(sandbox, client, result, err);
		else if (client->wait == WAIT_REMOVED && result < 0)
			reply_result(client->socket, result, err);
		else if (client->wait == WAIT_REMOVED)
			dismiss_remover(sandbox, client);
		else if (client->wait == WAIT_KILLED)
			succeed(client);
		else if (client->wait == WAIT_TURN)
			refuse(sandbox, client, sandbox->ending);
		else if (client->wait != WAIT_NOTHING && client->wait != WAIT_ORDER)
			conclude(sandbox, client, &sandbox->ending);
	}
}
