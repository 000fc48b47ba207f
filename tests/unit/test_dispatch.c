/* A supervisor's requests, on a sandbox that has no guest. */
#include "test.h"

#include <sys/socket.h>
#include <unistd.h>

#include "dispatch.h"
#include "fd.h"
#include "lifecycle.h"
#include "message.h"
#include "replies.h"

static struct sandbox sandbox;
static struct job job;
static struct reply reply;

static const struct sandbox_address box = { "box", "0123456789abcdef0123" };

/* Stores a sandbox in this state, and takes it over as a new supervisor would. */
static void adopt(enum vmm_state state)
{
	const struct record record = { .format = RECORD_FORMAT,
				       .id = box.id,
				       .is_persistent = true,
				       .state = state,
				       .reason = "a panic",
				       .config = { .name = box.name,
						   .rootfs = "root",
						   .cpus = 1,
						   .memory_bytes = GIB,
						   .log_bytes = MIB } };
	struct directory directory;

	enter_scratch_directory();
	setenv("VMM_HOME", "state", true);
	SUCCEEDS(directory_claim(&directory, &record, true, -1, &problem));
	fd_close(&directory.lock);
	job_init(&job, &sandbox);
	SUCCEEDS(sandbox_init(&sandbox, &problem));
	REQUIRE(lifecycle_adopt(&sandbox, box.name, &problem) == 1);
}

/* Returns the client's end of the connection, on which the request has been accepted. */
static int send_request(struct request request)
{
	int ends[2];

	make_sockets(SOCK_SEQPACKET, ends);
	SUCCEEDS(request_send(ends[0], request, &problem));
	struct client *client = clients_add(&sandbox.clients, ends[1]);
	client->is_readable = true;
	dispatch_receive(&job);
	client->is_readable = false;
	replies_send_due(&job);
	REQUIRE(message_receive(ends[0], &reply, sizeof(reply), NULL, 0) > 0);
	REQUIRE(reply.kind == REPLY_ACCEPTED);
	return ends[0];
}

static bool has_reply(int socket)
{
	return message_receive(socket, &reply, sizeof(reply), NULL, 0) > 0;
}

static void assert_refused(struct request request, enum vmm_error_code code, const char *words)
{
	REQUIRE(has_reply(send_request(request)));
	REQUIRE(reply.kind == REPLY_ERROR && reply.value == code);
	CONTAINS(reply.text, words);
}

TEST_EACH(a_request_that_needs_a_guest_says_why_there_is_none, 3)
{
	static const struct {
		enum vmm_state stored;
		const char *words;
	} cases[] = { { VMM_STATE_STOPPED, "is stopped" },
		      { VMM_STATE_CRASHED, "has crashed (a panic)" },
		      { VMM_STATE_RUNNING, "is dead (" RECORD_LOST } };

	adopt(cases[round].stored);
	assert_refused(REQUEST(stats_request, box), VMM_ERROR_STATE, cases[round].words);
	assert_refused(REQUEST(sleep_request, box), VMM_ERROR_STATE, cases[round].words);
	assert_refused(REQUEST(signal_request, .to = box), VMM_ERROR_STATE, cases[round].words);
	REQUIRE(has_reply(send_request(REQUEST(stop_request, .to = box))));
	REQUIRE(reply.kind == REPLY_EXIT);
}

TEST(a_sandbox_whose_supervisor_was_killed_is_stored_as_dead)
{
	struct record stored;

	adopt(VMM_STATE_RUNNING);
	record_load(sandbox.writer.directory.fd, box.name, &stored);
	REQUIRE(stored.state == VMM_STATE_DEAD && stored.supervisor_pid == (uint64_t)getpid());
	ck_assert_str_eq(stored.reason, RECORD_LOST);
	record_free(&stored);
}

TEST(a_request_for_an_earlier_sandbox_of_the_same_name_changes_nothing)
{
	adopt(VMM_STATE_STOPPED);
	assert_refused(REQUEST(remove_request, .to = { box.name, "fedcba9876543210" }),
		       VMM_ERROR_NOT_FOUND, "box");
	REQUIRE(sandbox.state == STATE_STOPPED);
}

TEST(once_a_removal_has_begun_other_requests_find_the_sandbox_gone)
{
	adopt(VMM_STATE_STOPPED);
	int remover = send_request(REQUEST(remove_request, .to = box));
	REQUIRE(sandbox.state == STATE_ERASING && !has_reply(remover));
	assert_refused(REQUEST(start_request, .to = box), VMM_ERROR_NOT_FOUND, "is gone");
	replies_send_last(&job, 0, NULL);
	REQUIRE(has_reply(remover) && reply.kind == REPLY_EXIT);
}

TEST(a_removal_waits_while_the_sandbox_falls_asleep)
{
	adopt(VMM_STATE_SLEEPING);
	sandbox.state = STATE_FALLING_ASLEEP;
	send_request(REQUEST(remove_request, .to = box));
	REQUIRE(!dispatch_retry(&job) && sandbox.state == STATE_FALLING_ASLEEP);
	sandbox.state = STATE_SLEEPING;
	REQUIRE(dispatch_retry(&job) && sandbox.state == STATE_ERASING);
}

TEST(a_sleeper_that_cannot_wake_sleeps_on_until_it_is_stopped_with_no_grace)
{
	adopt(VMM_STATE_SLEEPING);
	assert_refused(REQUEST(stop_request, box, .grace_ms = 1), VMM_ERROR_HOST, "cannot wake");
	REQUIRE(sandbox.state == STATE_SLEEPING);
	REQUIRE(has_reply(send_request(REQUEST(stop_request, .to = box))));
	CONTAINS(reply.text, "its memory is lost");
	REQUIRE(sandbox.state == STATE_STOPPED);
}

TEST(a_transition_that_cannot_be_stored_is_undone_or_stored_later)
{
	adopt(VMM_STATE_SLEEPING);
	int directory = fd_take(&sandbox.writer.directory.fd);
	REQUIRE(sandbox_try_transition(&sandbox, TRIGGER_RESTORE, &problem) < 0);
	REQUIRE(sandbox.state == STATE_SLEEPING && sandbox.record.state == VMM_STATE_SLEEPING);
	sandbox_transition(&sandbox, TRIGGER_STOP, "why");
	REQUIRE(sandbox.state == STATE_STOPPED && record_writer_is_behind(&sandbox.writer));
	sandbox.writer.directory.fd = directory;
	SUCCEEDS(sandbox_write_record(&sandbox, &problem));
	REQUIRE(!record_writer_is_behind(&sandbox.writer));
}

/* A supervisor of the first release may still be running. */
TEST(each_request_to_a_supervisor_keeps_its_number)
{
	static const struct request_type *const by_number[] = {
		[3] = &examine_host_request_type,
		&make_volume_request_type,
		&run_request_type,
		&create_request_type,
		&check_request_type,
		&start_request_type,
		&stop_request_type,
		&update_request_type,
		&remove_request_type,
		&exec_request_type,
		&exec_background_request_type,
		&attach_request_type,
		&signal_request_type,
		&list_tasks_request_type,
		&stats_request_type,
		&copy_in_request_type,
		&copy_out_request_type,
		[23] = &connect_request_type,
		&snapshot_request_type,
		&sleep_request_type,
		&migrate_request_type,
		[31] = &fork_request_type,
		&incoming_migration_request_type,
		[39] = &copy_result_request_type,
		[41] = &exec_attached_request_type,
		&feed_request_type,
		&file_request_type,
		&dial_request_type,
		&tether_request_type,
		&arrange_request_type,
		&cache_kernel_request_type,
		&spare_request_type,
		&claim_request_type,
	};

	for (const struct request_type *const *type = supervisor_request_types; *type; type++)
		REQUIRE((*type)->number < ARRAY_LEN(by_number) &&
			by_number[(*type)->number] == *type);
}
