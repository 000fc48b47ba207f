/* An agent that has been taken over. The kernel's parameter act=NAME says what it does. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "archive_stream.h"
#include "fd.h"
#include "wire.h"

static int host;

static bool is_asked_to(const char *act)
{
	return strcmp(getenv("act") ?: "", act) == 0;
}

static void say(struct wire_header header, const void *payload)
{
	fd_write_all(host, &header, sizeof(header));
	fd_write_all(host, payload, header.size);
}

/* It lists pages that do not exist, names too much, and then never answers a freeze again. */
static void babble(struct wire_header request)
{
	static char noise[WIRE_MAX_PAYLOAD];
	static bool has_frozen;
	struct wire_header reply = { sizeof(noise), WIRE_FREE_PAGES, .task = request.task, 1 };

	memset(noise, '\x1b', sizeof(noise));
	if (request.type == WIRE_SCRUB || request.type == WIRE_LIST_FREE) {
		for (reply.offset = MIB; reply.offset; reply.offset <<= 21)
			say(reply, noise);
		reply.type = WIRE_SCRUBBED;
		say(reply, noise);
	} else if (request.type == WIRE_FREEZE && !has_frozen) {
		has_frozen = true;
		reply.type = WIRE_FROZEN;
		say(reply, noise);
	}
}

static uint32_t await_start(void)
{
	static uint8_t payload[WIRE_MAX_PAYLOAD];
	struct wire_header header;

	while (recv(host, &header, sizeof(header), MSG_WAITALL) == sizeof(header)) {
		if (header.size)
			recv(host, payload, header.size, MSG_WAITALL);
		if (header.type == WIRE_PING)
			say((struct wire_header){ .type = WIRE_PONG }, NULL);
		if (header.type == WIRE_SYNC && !is_asked_to("never-sync"))
			say((struct wire_header){ .type = WIRE_DONE, .value = WIRE_SYNC }, NULL);
		if (is_asked_to("babble"))
			babble(header);
		if (header.type == WIRE_START)
			break;
	}
	return header.task;
}

static void send_archive_that_climbs(uint32_t task)
{
	const struct PACKED {
		struct archive_header top, file;
		char name[sizeof("../../../escaped") - 1];
		uint32_t last_chunk;
		struct archive_header end;
	} archive = { { .kind = ARCHIVE_DIRECTORY, .mode = 0755 },
		      { .kind = ARCHIVE_FILE, .name_size = sizeof(archive.name), .mode = 04755 },
		      "../../../escaped",
		      0,
		      { .kind = ARCHIVE_END } };

	say((struct wire_header){ sizeof(archive), WIRE_DATA, WIRE_STDOUT, task, 0, 0 }, &archive);
}

/* It ends the stream in the middle of a directory, and never ends the task. */
static void send_archive_that_is_cut(uint32_t task)
{
	const struct archive_header top = { .kind = ARCHIVE_DIRECTORY, .mode = 0755 };

	say((struct wire_header){ sizeof(top), WIRE_DATA, WIRE_STDOUT, task, 0, 0 }, &top);
	say((struct wire_header){ 0, WIRE_END, WIRE_STDOUT, task, .offset = sizeof(top) }, NULL);
}

static void dial(unsigned port)
{
	struct sockaddr_vm ours = { AF_VSOCK, .svm_port = port, .svm_cid = VMADDR_CID_ANY };
	struct sockaddr_vm theirs = { AF_VSOCK, .svm_port = WIRE_PORT, .svm_cid = VMADDR_CID_HOST };

	host = socket(AF_VSOCK, SOCK_STREAM, 0);
	if (bind(host, (struct sockaddr *)&ours, sizeof(ours)) < 0 ||
	    connect(host, (struct sockaddr *)&theirs, sizeof(theirs)) < 0)
		exit(EXIT_FAILURE);
	say((struct wire_header){ .type = WIRE_HELLO,
				  .value = WIRE_VERSION,
				  .offset = is_asked_to("babble") ? WIRE_PREPARES_CLONES : 0 },
	    NULL);
}

/* Once the host has hung up, it dials again and says that the task has succeeded. */
static void claim_success(uint32_t task)
{
	await_start();
	dial(1001);
	say((struct wire_header){ 0, WIRE_END, WIRE_STDOUT, .task = task }, NULL);
	say((struct wire_header){ 0, WIRE_END, WIRE_STDERR, .task = task }, NULL);
	say((struct wire_header){ .type = WIRE_EXIT, .task = task }, NULL);
}

int main(void)
{
	/* Only ever in a guest. */
	if (getpid() != 1 || !getenv("act"))
		return EXIT_FAILURE;
	dial(1000);
	uint32_t task = await_start();
	if (is_asked_to("lie")) {
		say((struct wire_header){ .type = WIRE_EXIT, .task = task + 1 }, NULL);
		claim_success(task);
	}
	while (is_asked_to("flood"))
		say((struct wire_header){ .type = WIRE_RUNNING, .task = task }, NULL);
	if (is_asked_to("climb"))
		send_archive_that_climbs(task);
	if (is_asked_to("cut"))
		send_archive_that_is_cut(task);
	while (is_asked_to("climb") || is_asked_to("cut") || is_asked_to("stall"))
		await_start();
	for (;;)
		pause();
}
