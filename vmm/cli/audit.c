/* vmm audit verify and audit key. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "fd.h"
#include "json_text.h"
#include "listing.h"
#include "text_file.h"

#define KEY_DIGITS 64
#define MAX_KEY_BYTES KIB

static void print_audit(const struct vmm_audit *audit, bool as_json)
{
	static const char *const verdicts[] = { "finished", "unfinished", "altered" };
	const char *verdict = verdicts[audit->verdict];

	if (!as_json) {
		printf("%s: %s\nverified: %lu records\nhead: %s\n", verdict, audit->reason,
		       audit->records, audit->head);
		return;
	}
	listing_print_json(json_pack("{ss so so so ss}", "verdict", verdict, "reason",
				     json_text(audit->reason), "records",
				     json_count(audit->records), "first_bad",
				     audit->first_bad ? json_count(audit->first_bad) : json_null(),
				     "head", audit->head));
}

int command_audit_verify(struct invocation *invocation)
{
	const char *path = invocation->operands[0], *key = invocation->key;
	bool is_file = key && strspn(key, "0123456789abcdefABCDEF") != KEY_DIGITS;
	struct vmm_audit audit = { .size = sizeof(audit) };
	struct vmm_error error;
	struct error err;
	AUTO_FREE char *read = is_file ? text_file_read(key, MAX_KEY_BYTES, &err) : NULL;

	if (is_file && !read)
		return say("%s; --key is what vmm audit key prints, or a file with that", err.text);
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO)
						   : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return say("cannot read %s: %s; a log is what vmm audit show NAME --json prints",
			   path, strerror(errno));
	say_busy("verifying");
	if (say_result(vmm_audit_verify(fd, read ?: key, invocation->head, &audit, &error), &error))
		return STATUS_FAILED;
	print_audit(&audit, invocation->json);
	return (int)audit.verdict;
}

int command_audit_key(struct invocation *invocation)
{
	struct vmm_error error;

	(void)invocation;
	return say_result(vmm_audit_key(listing_print_name, NULL, &error), &error);
}
