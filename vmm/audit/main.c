/* vmm-audit: verifies logs, writes reports, and computes the digests that take long. */
#include <unistd.h>

#include "audit_protocol.h"
#include "clock.h"
#include "confine.h"
#include "fd.h"
#include "fingerprint.h"
#include "helper.h"
#include "json_text.h"
#include "page.h"
#include "reply.h"
#include "verify.h"

static int send_key(struct error *err)
{
	const struct key *key = key_load(true, err);
	char text[SEAL_HEX_BYTES];

	if (!key)
		return -1;
	reply_text(HELPER_CLIENT_FD, REPLY_EXIT, 0, "%s", seal_format_hex(key->public, text));
	return 0;
}

static int choose_key(const char *text, bool may_make, uint8_t public[crypto_sign_PUBLICKEYBYTES],
		      struct error *err)
{
	if (text)
		return seal_parse_hex(text, public)
			       ? 0
			       : fail_as(err, VMM_ERROR_INVALID,
					 "the key is not the 64 hexadecimal digits that "
					 "`vmm audit key` prints");
	const struct key *key = key_load(may_make, err);
	if (!key)
		return -1;
	memcpy(public, key->public, sizeof(key->public));
	return 0;
}

static int send_verdict(const struct audit_verify_request *request, struct error *err)
{
	uint8_t key[crypto_sign_PUBLICKEYBYTES], head[crypto_hash_sha256_BYTES];
	struct vmm_audit audit;

	if (request->head && !seal_parse_hex(request->head, head))
		return fail_as(err, VMM_ERROR_INVALID,
			       "the head is not the 64 hexadecimal digits of a record's hash");
	if (choose_key(request->key, false, key, err) < 0 ||
	    verify_log(request->fds.log, key, request->head ? head : NULL, &audit, err) < 0)
		return -1;
	AUTO_CLOSE int answer = fd_holding(&audit, sizeof(audit));
	if (answer < 0)
		return fail_errno(err, "cannot make a file in memory");
	reply_send(HELPER_CLIENT_FD, &(struct reply){ .kind = REPLY_EXIT }, answer);
	return 0;
}

static int write_report(const struct report_request *request, struct error *err)
{
	static const char *const verdicts[] = { "finished", "unfinished", "altered" };
	uint8_t key[crypto_sign_PUBLICKEYBYTES];
	char now[CLOCK_TEXT_BYTES], key_text[SEAL_HEX_BYTES];

	struct vmm_audit audit;

	if (choose_key(request->key, true, key, err) < 0 ||
	    verify_log(request->fds.log, key, NULL, &audit, err) < 0)
		return -1;
	clock_format(clock_wall_ms(), now);
	json_auto_t *facts = json_pack(
		"{ss ss ss so so so ss ss so}", "version", VMM_VERSION, "created_at", now,
		"verdict", verdicts[audit.verdict], "reason", json_text(audit.reason), "records",
		json_count(audit.records), "first_bad", json_count(audit.first_bad), "head",
		audit.head, "key", seal_format_hex(key, key_text), "no_diff",
		json_text(request->why_no_diff));
	AUTO_FREE char *text = json_dumps(facts, JSON_SAFELY | JSON_COMPACT);
	if (!text)
		return fail(err, "out of memory");
	if (page_write(request->fds.output, text, request->fds.log, request->fds.diff, err) < 0)
		return -1;
	reply_result(HELPER_CLIENT_FD, 0, err);
	return 0;
}

/*
 * This runs at a low priority, so that it does not slow the guest. It is not the lowest, since the
 * supervisor may wait for it to end.
 */
static int send_digest(const struct digest_request *request, struct error *err)
{
	char digest[FINGERPRINT_BYTES];

	(void)!nice(10);
	if (fingerprint_take(request->fds.disk, FINGERPRINT_DISK, UINT64_MAX, digest, err) < 0)
		return -1;
	reply_text(HELPER_CLIENT_FD, REPLY_EXIT, 0, "%s", digest);
	return 0;
}

/* Sends the final reply, unless it fails. */
static int handle(struct request request, struct error *err)
{
	if (request.type == &audit_verify_request_type)
		return send_verdict(request.body, err);
	if (request.type == &report_request_type)
		return write_report(request.body, err);
	if (request.type == &digest_request_type)
		return send_digest(request.body, err);
	return send_key(err);
}

int main(void)
{
	struct request request = helper_begin(audit_request_types);
	struct error err;

	if (sodium_init() < 0)
		return EXIT_FAILURE;
	confine(CONFINE_OFFLINE);
	helper_follow_caller(NULL);
	if (handle(request, &err) < 0)
		reply_result(HELPER_CLIENT_FD, -1, &err);
	return EXIT_SUCCESS;
}
