/*
 * Each hash covers all before it, so a record that the trusted key has signed also vouches for
 * earlier ones that another key has signed, on a host that the sandbox has left.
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
};

/* Marks the log as altered at RECORD, and returns false. */
PRINTF_LIKE(3)
static bool blame(struct verifier *verifier, uint64_t record, const char *format, ...)
{
	struct vmm_audit *audit = verifier->audit;
	va_list arguments;

	audit->verdict = VMM_AUDIT_ALTERED;
	audit->first_bad = record;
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

static bool check_seal(struct verifier *verifier, const char *line, const struct seal *seal)
{
	uint64_t number = verifier->head.seq + 1, doubted = verifier->good.seq + 1;

	if (seal->head.seq != number)
		return blame(verifier, number,
			     "is missing or misplaced: in its place is record %lu", seal->head.seq);
	seal_advance(&verifier->head, line, seal->body_bytes);
	if (seal->has_key)
		memcpy(verifier->key, seal->key, sizeof(seal->key));
	verifier->has_key |= seal->has_key;
	bool is_trusted = memcmp(verifier->key, verifier->trusted, sizeof(verifier->key)) == 0;
	if (memcmp(verifier->head.hash, seal->head.hash, sizeof(seal->head.hash)) != 0)
		return is_trusted && doubted < number
			       ? blame(verifier, doubted, "or one up to %lu has been changed",
				       number)
			       : blame(verifier, number, "has been changed: its hash is wrong");
	if (!verifier->has_key ||
	    crypto_sign_verify_detached(seal->signature, seal->head.hash, sizeof(seal->head.hash),
					verifier->key))
		return blame(verifier, number, "has been changed: its signature is wrong");
	if (is_trusted)
		verifier->good = verifier->head;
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
	if (result < 0)
		return fail_within(err, "the log ");
	if (!audit->first_bad)
		conclude(&verifier);
	audit->records = verifier.good.seq;
	seal_format_hex(verifier.good.hash, audit->head);
	return 0;
}
