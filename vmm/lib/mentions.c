#include "mentions.h"

#include <ctype.h>
#include <string.h>

#include "option_table.h"
#include "text.h"
#include "vmm.h"

#define MAX_MENTION_BYTES KIB
#define MEMBER(unused, member, flag, ...) "--" flag "=" #member

/* Everything that a message may put in backquotes, with its name in C. The first match holds. */
/* clang-format off */
static const char *const c_names[] = {
	/* These belong to other structs and calls than a sandbox's options do. */
	"--copy-limit=limit_bytes", "--disk-only=VMM_SNAPSHOT_DISK_ONLY", "--exclude=exclude",
	"--follow=VMM_LOGS_FOLLOW", "--force=VMM_WAKE_FORCE", "--key=key", "--max-size=limit_bytes",
	"--size=size_bytes", "--stall-timeout=stall_timeout_ms", "--until=until",
	"--verbatim=verbatim",

	STORED_CONFIG_OPTIONS(MEMBER, ), UNSTORED_CONFIG_OPTIONS(MEMBER, ),
	STORED_COMMAND_OPTIONS(MEMBER, ), UNSTORED_COMMAND_OPTIONS(MEMBER, ),
	"--jail strict=VMM_JAIL_STRICT", "none=VMM_UNLIMITED", "after --=in arguments",

	"vmm attach=vmm_attach", "vmm audit key=vmm_audit_key", "vmm audit show=vmm_logs",
	"vmm cp=vmm_copy_out", "vmm create=vmm_create", "vmm diff=vmm_diff", "vmm doctor=vmm_doctor",
	"vmm exec=vmm_exec", "vmm gc=vmm_gc", "vmm image import=vmm_image_import",
	"vmm image ls=vmm_image_list", "vmm inspect=vmm_inspect", "vmm logs=vmm_logs",
	"vmm ls=vmm_list", "vmm ps=vmm_list_tasks", "vmm report=vmm_report", "vmm rm=vmm_remove",
	"vmm pool ls=vmm_pool_list", "vmm pool rm=vmm_pool_remove",
	"vmm snapshot import=vmm_snapshot_import", "vmm snapshot ls=vmm_snapshot_list",
	"vmm snapshot rm=vmm_snapshot_remove", "vmm start=vmm_start", "vmm stop --timeout=vmm_stop",
	"vmm update=vmm_update", "vmm volume create=vmm_volume_create",
	"vmm volume ls=vmm_volume_list", "vmm wake=vmm_wake", NULL,
};
/* clang-format on */

static const char *const *chosen_names = c_names;

void vmm_set_names(const char *const *names)
{
	chosen_names = names;
}

/* Returns the name for MENTION, or NULL. If that is a command, *ARGUMENTS is the rest of it. */
static const char *find(const char *const *names, const char *mention, const char **arguments)
{
	*arguments = NULL;
	FOR_EACH_TEXT (entry, names) {
		size_t size = strcspn(*entry, "=");
		bool is_command = text_after(*entry, "vmm ");

		/* An option that has no flag is listed as "--". */
		if (size <= strlen("--") || !(*entry)[size] ||
		    strncmp(*entry, mention, size) != 0 ||
		    (mention[size] && !(is_command && mention[size] == ' ')))
			continue;
		*arguments = is_command ? mention + size : NULL;
		return *entry + size + 1;
	}
	return NULL;
}

/* Turns " box --allow +host" into "(box, allow=+host)". */
static void append_arguments(const char *const *names, char *out, size_t capacity, char *arguments)
{
	const char *separator = "", *unused;

	text_append(out, capacity, "(");
	for (char *rest, *word = strtok_r(arguments, " ", &rest); word;
	     word = strtok_r(NULL, " ", &rest)) {
		const char *option = word[0] == '-' ? find(names, word, &unused) : NULL;

		text_append(out, capacity, "%s%s", separator, option ?: word);
		/* An option is followed by its value, unless its name is that of a constant. */
		separator = option && islower((unsigned char)option[0]) ? "=" : ", ";
	}
	text_append(out, capacity, ")");
}

/* TEXT starts with a backquote. Returns how much of it was a mention and has been added to OUT. */
static size_t append_mention(const char *const *names, char *out, size_t capacity, const char *text)
{
	/* No mention has the punctuation of a sentence, or ends at the start of the next one. */
	size_t size = strcspn(text + 1, "`;(");
	char mention[MAX_MENTION_BYTES] = "";
	const char *arguments;

	if (text[size + 1] != '`' || text[size] == ' ' ||
	    !text_append(mention, sizeof(mention), "%.*s", (int)size, text + 1) ||
	    strstr(mention, ", ") || !find(c_names, mention, &arguments))
		return 0;
	text_append(out, capacity, "%s", find(names, mention, &arguments) ?: mention);
	if (arguments)
		append_arguments(names, out, capacity, (char *)arguments);
	return size + strlen("``");
}

static void translate(const char *const *names, char *out, size_t capacity, const char *message)
{
	out[0] = '\0';
	for (const char *next = message; *next;) {
		size_t size = *next == '`' ? append_mention(names, out, capacity, next) : 0;

		if (!size) {
			size = 1 + strcspn(next + 1, "`");
			text_append(out, capacity, "%.*s", (int)size, next);
		}
		next += size;
	}
}

void mentions_translate(char *message, size_t capacity)
{
	const char *const *names = chosen_names;
	AUTO_FREE char *original = names && strchr(message, '`') ? strdup(message) : NULL;

	if (original)
		translate(names, message, capacity, original);
}

void mentions_unquote(char *out, size_t capacity, const char *message)
{
	translate((const char *const[]){ NULL }, out, capacity, message);
}
