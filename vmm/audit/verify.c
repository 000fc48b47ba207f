/*
 * Each hash covers all before it, so a record that the trusted key has signed also vouches for
 * earlier ones that another key has signed, on a host that the sandbox has left.
 *
 * Signatures are put off until the end of their batch (seal.h). Unless the next record then vouches
 * for them, each is checked. They are also checked before any later fault is reported, so the
 * verdict is what it would be had none been put off.
 */
#include "verify.h"

#include <string.h>

#include "lines.h"
#include "text.h"

#define OPENING "{\"time\":\""
#define LAST_MARK "\",\"event\":\"removed\","

struct verifier {
	const uint8_t *trusted, *wanted;
	struct seal_head head, good; /* `good` is the last record that the trusted key signed */
	uint8_t key[crypto_sign_PUBLICKEYBYTES];
	bool has_key, has_wanted, is_finished;
	struct vmm_audit *audit;
	/* The latest records, whose signatures have not been checked. They all have `key`. */
	struct {
		size_t count;
		struct seal_head heads[SEAL_BATCH_RECORDS];
		uint8_t signatures[SEAL_BATCH_RECORDS][crypto_sign_BYTES];
	} batch;
};

/* Marks the log as altered at RECORD, in place of any later record, and returns false. */
PRINTF_LIKE(3)
static bool blame(struct verifier *verifier, uint64_t record, const char *format, ...)
{
	struct vmm_audit *audit = verifier->audit;
	va_list arguments;

	audit->verdict = VMM_AUDIT_ALTERED;
	audit->first_bad = record;
	audit->reason[0] = '\0';
	text_append(audit->reason, sizeof(audit->reason), "record %lu ", record);
	va_start(arguments, format);
	text_append_safely(audit->reason, sizeof(audit->reason), format, arguments);
	va_end(arguments);
	return false;
}

/* The time comes first and has no quotation mark, so no text can pass for the event. */
static bool is_the_last(const char *line)
{
	const char *time = text_after(line, OPENING);

	return time && text_after(time + strcspn(time, "\""), LAST_MARK);
}

static bool is_trusted(const struct verifier *verifier)
{
	return memcmp(verifier->key, verifier->trusted, sizeof(verifier->key)) == 0;
}

static bool is_signed(const struct verifier *verifier, const struct seal_head *head,
		      const uint8_t *signature)
{
	return verifier->has_key &&
	       crypto_sign_verify_detached(signature, head->hash, sizeof(head->hash),
					   verifier->key) == 0;
}

static bool vouches_for_batch(const struct verifier *verifier, const struct seal *seal)
{
	uint8_t signatures[SHA256_BYTES];

	sha256_of(verifier->batch.signatures, verifier->batch.count * crypto_sign_BYTES,
		  signatures);
	return seal->has_signatures &&
	       memcmp(signatures, seal->signatures, sizeof(signatures)) == 0 &&
	       is_signed(verifier, &seal->head, seal->signature);
}

/* Empties the batch. Returns false if it has a wrong signature. */
static bool end_batch(struct verifier *verifier, bool is_vouched_for)
{
	size_t count = verifier->batch.count;

	verifier->batch.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct seal_head *head = &verifier->batch.heads[i];

		if (!is_vouched_for && !is_signed(verifier, head, verifier->batch.signatures[i]))
			return blame(verifier, head->seq,
				     "has been changed: its signature is wrong");
		if (is_trusted(verifier))
			verifier->good = *head;
	}
	return true;
}

static bool blame_hash(struct verifier *verifier)
{
	if (!end_batch(verifier, false))
		return false;
	uint64_t number = verifier->head.seq, doubted = verifier->good.seq + 1;
	return is_trusted(verifier) && doubted < number
		       ? blame(verifier, doubted, "or one up to %lu has been changed", number)
		       : blame(verifier, number, "has been changed: its hash is wrong");
}

static bool check_seal(struct verifier *verifier, const char *line, const struct seal *seal)
{
	uint64_t number = verifier->head.seq + 1;

	if (seal->head.seq != number)
		return blame(verifier, number,
			     "is missing or misplaced: in its place is record %lu", seal->head.seq);
	if (seal->has_key) {
		if (!end_batch(verifier, false))
			return false;
		memcpy(verifier->key, seal->key, sizeof(seal->key));
		verifier->has_key = true;
	}
	seal_advance(&verifier->head, line, seal->body_bytes);
	if (memcmp(verifier->head.hash, seal->head.hash, sizeof(seal->head.hash)) != 0)
		return blame_hash(verifier);
	if ((seal->has_signatures || verifier->batch.count == SEAL_BATCH_RECORDS) &&
	    !end_batch(verifier, vouches_for_batch(verifier, seal)))
		return false;
	size_t next = verifier->batch.count++;
	verifier->batch.heads[next] = seal->head;
	memcpy(verifier->batch.signatures[next], seal->signature, sizeof(seal->signature));
	verifier->is_finished = is_the_last(line);
	return true;
}

/* Returns whether to read the next line. */
static bool check(struct verifier *verifier, const struct line *read)
{
	uint64_t number = verifier->head.seq + 1;
	const char *line =
		(number == 1 ? text_after(read->text, TEXT_BYTE_ORDER_MARK) : NULL) ?: read->text;
	size_t size = read->size - (size_t)(line - read->text);
	struct seal seal;

	size -= size && line[size - 1] == '\r';
	if (verifier->is_finished)
		return !size || blame(verifier, number, "has been added after the end");
	if (read->is_too_long)
		return blame(verifier, number, "is longer than any that vmm writes");
	bool has_seal = seal_parse(line, size, &seal);
	if (!has_seal && !read->is_whole && !strncmp(line, OPENING, MIN(size, strlen(OPENING))))
		return false;
	if (!has_seal)
		return blame(verifier, number, "%s",
			     number == 1 && !text_after(line, OPENING)
				     ? "is no record of vmm's; a log is what vmm audit show NAME "
				       "--json prints"
				     : "has no hash and signature");
	if (!check_seal(verifier, line, &seal))
		return false;
	verifier->has_wanted |= verifier->wanted && memcmp(verifier->head.hash, verifier->wanted,
							   sizeof(verifier->head.hash)) == 0;
	return true;
}

static void conclude(struct verifier *verifier)
{
	struct vmm_audit *audit = verifier->audit;
	char key[SEAL_HEX_BYTES];

	if (verifier->good.seq < verifier->head.seq) {
		blame(verifier, verifier->good.seq + 1,
		      "and those after it are not signed by this key; the last is by %s",
		      seal_format_hex(verifier->key, key));
	} else if (verifier->wanted && !verifier->has_wanted) {
		blame(verifier, verifier->head.seq + 1,
		      "is missing: none has the given hash, so the log has been cut or is another "
		      "one");
	} else {
		audit->verdict = verifier->is_finished ? VMM_AUDIT_FINISHED : VMM_AUDIT_UNFINISHED;
		text_append(audit->reason, sizeof(audit->reason), "%s",
			    verifier->is_finished ? "it is whole, up to the removal of its sandbox"
			    : verifier->has_key
				    ? "it is whole so far, but its sandbox still exists or has "
				      "crashed, or its end has been cut off"
				    : "it has no record");
	}
}

int verify_log(int fd, const uint8_t *key, const uint8_t *head, struct vmm_audit *audit,
	       struct error *err)
{
	struct verifier verifier = { key, head, .audit = audit };
	AUTO_CLOSE_LINES struct lines lines;
	struct line line;
	int result = lines_open(&lines, fd, SEAL_MAX_LINE_BYTES, err);

	*audit = (struct vmm_audit){ .size = sizeof(*audit) };
	while (result >= 0 && (result = lines_next(&lines, &line, err)) > 0 &&
	       check(&verifier, &line))
		continue;
	if (end_batch(&verifier, false) && result < 0)
		return fail_within(err, "the log ");
	if (!audit->first_bad)
		conclude(&verifier);
	audit->records = verifier.good.seq;
	seal_format_hex(verifier.good.hash, audit->head);
	return 0;
}
