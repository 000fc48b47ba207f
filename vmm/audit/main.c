/* vmm-audit: verifies logs, writes reports, and computes the digests that take long. */
#include <unistd.h>

#include "clock.h"
#include "evidence_protocol.h"
#include "fd.h"
#include "fingerprint.h"
#include "helper.h"
#include "json_text.h"
#include "page.h"
#include "reply.h"
#include "verify.h"

/* Each sends the last report, unless it fails. */
typedef int work_fn(const struct request *request, struct error *err);

static int tell_key(const struct request *request, struct error *err)
{
	const struct key *key = key_load(true, err);
	char text[SEAL_HEX_BYTES];

	(void)request;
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
					 "the key is not the 64 hexadecimal digits that vmm audit "
					 "key prints");
	const struct key *key = key_load(may_make, err);
	if (!key)
		return -1;
	memcpy(public, key->public, sizeof(key->public));
	return 0;
}

static int tell_verdict(const struct request *request, struct error *err)
{
	uint8_t key[crypto_sign_PUBLICKEYBYTES], head[crypto_hash_sha256_BYTES];
	struct vmm_audit audit;

	if (request->tag && !seal_parse_hex(request->tag, head))
		return fail_as(err, VMM_ERROR_INVALID,
			       "the head is not the 64 hexadecimal digits of a record's hash");
	if (choose_key(request->source, false, key, err) < 0 ||
	    verify_log(request->fds[AUDIT_FD_LOG], key, request->tag ? head : NULL, &audit, err) <
		    0)
		return -1;
	AUTO_CLOSE int answer = fd_holding(&audit, sizeof(audit));
	if (answer < 0)
		return fail_errno(err, "cannot make a file in memory");
	reply_send(HELPER_CLIENT_FD, &(struct reply){ .kind = REPLY_EXIT }, answer);
	return 0;
}

static int write_report(const struct request *request, struct error *err)
{
	static const char *const verdicts[] = { "finished", "unfinished", "altered" };
	uint8_t key[crypto_sign_PUBLICKEYBYTES];
	char now[CLOCK_TEXT_BYTES], key_text[SEAL_HEX_BYTES];
	const int *fds = request->fds;
	struct vmm_audit audit;

	if (choose_key(request->source, true, key, err) < 0 ||
	    verify_log(fds[AUDIT_FD_LOG], key, NULL, &audit, err) < 0)
		return -1;
	clock_format(clock_wall_ms(), now);
	json_auto_t *facts =
		json_pack("{ss ss ss so so so ss ss so}", "version", VMM_VERSION, "created_at", now,
			  "verdict", verdicts[audit.verdict], "reason", json_text(audit.reason),
			  "records", json_count(audit.records), "first_bad",
			  json_count(audit.first_bad), "head", audit.head, "key",
			  seal_format_hex(key, key_text), "no_diff", json_text(request->tag));
	AUTO_FREE char *text = json_dumps(facts, JSON_SAFELY | JSON_COMPACT);
	if (!text)
		return fail(err, "out of memory");
	if (page_write(fds[AUDIT_FD_OUTPUT], text, fds[AUDIT_FD_LOG], fds[AUDIT_FD_DIFF], err) < 0)
		return -1;
	reply_result(HELPER_CLIENT_FD, 0, err);
	return 0;
}

/* It must not slow the guest, nor be starved when its supervisor waits for it to end. */
static int tell_digest(const struct request *request, struct error *err)
{
	char digest[FINGERPRINT_BYTES];

	(void)!nice(10);
	if (fingerprint_take(request->fds[0], FINGERPRINT_DISK, UINT64_MAX, digest, err) < 0)
		return -1;
	reply_text(HELPER_CLIENT_FD, REPLY_EXIT, 0, "%s", digest);
	return 0;
}

int main(void)
{
	static work_fn *const works[] = { [ORDER_AUDIT_KEY] = tell_key,
					  [ORDER_AUDIT_VERIFY] = tell_verdict,
					  [ORDER_REPORT] = write_report,
					  [ORDER_DIGEST] = tell_digest };
	static struct request request;
	struct error err;

	helper_begin(&request);
	if (request.kind >= ARRAY_LEN(works) || !works[request.kind] || sodium_init() < 0)
		return EXIT_FAILURE;
	helper_follow_caller(NULL);
	if (works[request.kind](&request, &err) < 0)
		reply_result(HELPER_CLIENT_FD, -1, &err);
	return EXIT_SUCCESS;
}
