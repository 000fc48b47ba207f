/* MCP's transport: JSON-RPC 2.0 with one message on each line, and the queue of tool calls. */
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "lines.h"
#include "mcp.h"

#define MAX_MESSAGE_BYTES (16 * MIB)
#define MAX_WAITING 64

enum rpc_error {
	RPC_PARSE = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_INVALID_PARAMETERS = -32602,
	RPC_BUSY = -32000,
};

struct queue {
	struct mcp_server *server;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	json_t *calls; /* the first one is running if `cancel` is open */
	int cancel;
};

/* Takes VALUE. */
static void send_response(const json_t *id, const char *kind, json_t *value)
{
	json_auto_t *response = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", id, kind, value);

	flockfile(stdout);
	json_dumpf(response, stdout, JSON_COMPACT | JSON_SAFELY);
	putchar('\n');
	fflush(stdout);
	funlockfile(stdout);
}

static void refuse(const json_t *id, enum rpc_error code, const char *message)
{
	send_response(id, "error",
		      json_pack("{si so}", "code", code, "message", json_text(message)));
}

static void do_first_call(struct queue *queue)
{
	json_auto_t *call = json_incref(json_array_get(queue->calls, 0));
	int ends[2] = { -1, -1 };

	socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
	queue->cancel = ends[1];
	pthread_mutex_unlock(&queue->lock);
	json_t *result = tools_call(queue->server, json_object_get(call, "params"), ends[0]);
	pthread_mutex_lock(&queue->lock);
	fd_close(&ends[0]);
	fd_close(&queue->cancel);
	if (json_array_get(queue->calls, 0) == call) {
		json_array_remove(queue->calls, 0);
		send_response(json_object_get(call, "id"), "result", json_incref(result));
	}
	json_decref(result);
}

static void *work(void *context)
{
	struct queue *queue = context;
	struct mcp_server *server = queue->server;
	struct error err;
	int result = checkpoints_begin(server, &err);

	pthread_mutex_lock(&queue->lock);
	server->is_idle = true;
	if (result < 0)
		cleanup_finish(server, say("%s", err.text));
	for (;;) {
		server->is_idle = !json_array_size(queue->calls);
		if (server->is_idle)
			pthread_cond_wait(&queue->changed, &queue->lock);
		else
			do_first_call(queue);
	}
	return NULL;
}

static void enqueue(struct queue *queue, json_t *call, const json_t *id)
{
	if (!tools_have(json_object_get(call, "params"))) {
		refuse(id, RPC_INVALID_PARAMETERS, "there is no tool with that name");
		return;
	}
	pthread_mutex_lock(&queue->lock);
	if (json_array_size(queue->calls) < MAX_WAITING)
		json_array_append(queue->calls, call);
	else
		refuse(id, RPC_BUSY, "too many calls are waiting");
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

/* A cancelled call gets no response. */
static void cancel(struct queue *queue, const json_t *id)
{
	pthread_mutex_lock(&queue->lock);
	for (size_t i = 0; i < json_array_size(queue->calls); i++) {
		if (!json_equal(json_object_get(json_array_get(queue->calls, i), "id"), id))
			continue;
		if (i == 0)
			fd_close(&queue->cancel);
		json_array_remove(queue->calls, i);
		break;
	}
	pthread_mutex_unlock(&queue->lock);
}

static json_t *initialize(const json_t *parameters)
{
	static const char *const versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
						"2024-11-05" };
	const char *asked = json_string_value(json_object_get(parameters, "protocolVersion")) ?: "";
	const char *agreed = versions[0];

	FOR_EACH (version, versions)
		agreed = strcmp(*version, asked) == 0 ? *version : agreed;
	return json_pack(
		"{ss s{s{}} s{ss ss} ss}", "protocolVersion", agreed, "capabilities", "tools",
		"serverInfo", "name", "vmm", "version", vmm_version(), "instructions",
		"These tools work in one Linux virtual machine, which has no access to the "
		"user's files, and only such network as its operator has allowed. It is "
		"removed when this connection ends.");
}

static void handle(struct queue *queue, json_t *message)
{
	const char *method = json_string_value(json_object_get(message, "method"));
	const json_t *id = json_object_get(message, "id"),
		     *parameters = json_object_get(message, "params");

	if (!method || (id && !json_is_string(id) && !json_is_number(id))) {
		/* We send no requests, so a response from the client is ignored. */
		if (method ||
		    (!json_object_get(message, "result") && !json_object_get(message, "error")))
			refuse(method ? NULL : id, RPC_INVALID_REQUEST, "that is no request");
	} else if (!id) {
		if (strcmp(method, "notifications/cancelled") == 0)
			cancel(queue, json_object_get(parameters, "requestId"));
	} else if (strcmp(method, "initialize") == 0) {
		send_response(id, "result", initialize(parameters));
	} else if (strcmp(method, "ping") == 0) {
		send_response(id, "result", json_object());
	} else if (strcmp(method, "tools/list") == 0) {
		send_response(id, "result", json_pack("{so}", "tools", tools_describe()));
	} else if (strcmp(method, "tools/call") == 0) {
		enqueue(queue, message, id);
	} else {
		refuse(id, RPC_NO_METHOD, "there is no such method");
	}
}

static void handle_line(struct queue *queue, const struct line *line)
{
	struct error err;
	json_auto_t *message = members_parse(line->text, line->size, &err);
	/* A request whose only fault is a NUL in a string must get an error with its own id. */
	json_auto_t *lenient =
		message ? NULL : json_loadb(line->text, line->size, JSON_ALLOW_NUL, NULL);

	if (message)
		handle(queue, message);
	else
		refuse(json_object_get(lenient, "id"), lenient ? RPC_INVALID_REQUEST : RPC_PARSE,
		       err.text);
}

int protocol_serve(struct mcp_server *server, struct error *err)
{
	static struct queue queue = { .lock = PTHREAD_MUTEX_INITIALIZER,
				      .changed = PTHREAD_COND_INITIALIZER,
				      .cancel = -1 };
	AUTO_CLOSE_LINES struct lines lines;
	bool is_skipping = false;
	struct line line;
	pthread_t thread;
	int result;

	queue.server = server;
	queue.calls = json_array();
	if (lines_open(&lines, STDIN_FILENO, MAX_MESSAGE_BYTES, err) < 0)
		return -1;
	if ((errno = pthread_create(&thread, NULL, work, &queue)))
		return fail_errno(err, "cannot start a thread");
	while ((result = lines_next(&lines, &line, err)) > 0) {
		if (line.is_too_long && !is_skipping)
			refuse(NULL, RPC_INVALID_REQUEST,
			       "the message is too long; the limit is 16 MiB");
		else if (!is_skipping && line.text[strspn(line.text, " \t\r")])
			handle_line(&queue, &line);
		is_skipping = (is_skipping || line.is_too_long) && !line.is_whole;
	}
	pthread_mutex_lock(&queue.lock); /* never unlocked, so that no further call starts */
	return result < 0 ? fail_within(err, "the input ") : 0;
}
