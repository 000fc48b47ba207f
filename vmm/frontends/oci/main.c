#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "oci.h"

#define ANY INT32_MAX

/* clang-format off */
static const struct subcommand {
	const char *name;
	oci_fn *run;
	int least, most; /* operands */
	const char *flags, *usage;
} subcommands[] = {
	{ "create", oci_create, 1, 1, " bundle pid-file console-socket preserve-fds no-pivot no-new-keyring ",
	  "[--bundle DIR] [--pid-file FILE] [--console-socket SOCKET] ID" },
	{ "start", oci_start, 1, 1, "", "ID" },
	{ "run", oci_run, 1, 1, " bundle pid-file console-socket preserve-fds no-pivot no-new-keyring detach ",
	  "[--detach] [the options of create] ID" },
	{ "state", oci_state, 1, 1, "", "ID" },
	{ "kill", oci_kill, 1, 2, " all ", "[--all] ID [SIGNAL]" },
	{ "delete", oci_delete, 1, 1, " force ", "[--force] ID" },
	{ "exec", oci_exec, 1, ANY, " process pid-file console-socket preserve-fds detach tty cwd env user ",
	  "[--detach] [--tty] [--env K=V] [--cwd DIR] [--user UID[:GID]]\n"
	  "                    [--pid-file FILE] [--console-socket SOCKET] (--process FILE ID | ID CMD...)" },
	{ "ps", oci_ps, 1, 1, " format ", "[--format table|json] ID" },
	{ "pause", oci_pause, 1, 1, "", "ID" },
	{ "resume", oci_resume, 1, 1, "", "ID" },
	{ "list", oci_list, 0, 0, " format quiet ", "[--format table|json] [--quiet]" },
};

#define GLOBAL_FLAGS " root log log-format config systemd-cgroup debug rootless "
#define AT(member) offsetof(struct words, member)

static const struct flag {
	const char *name, *letter;
	enum { SWITCH, VALUE, LIST } kind;
	size_t offset;
} flags[] = {
	{ "root", "", VALUE, AT(root) },
	{ "log", "", VALUE, AT(log) },
	{ "log-format", "", VALUE, AT(log_format) },
	{ "config", "", VALUE, AT(config) },
	{ "systemd-cgroup", "", SWITCH, AT(systemd_cgroup) },
	{ "debug", "", SWITCH, AT(ignored_flag) },
	{ "rootless", "", VALUE, AT(ignored) },
	{ "bundle", "b", VALUE, AT(bundle) },
	{ "pid-file", "", VALUE, AT(pid_file) },
	{ "console-socket", "", VALUE, AT(console_socket) },
	{ "preserve-fds", "", VALUE, AT(preserve_fds) },
	{ "no-pivot", "", SWITCH, AT(ignored_flag) },
	{ "no-new-keyring", "", SWITCH, AT(ignored_flag) },
	{ "detach", "d", SWITCH, AT(detach) },
	{ "all", "a", SWITCH, AT(ignored_flag) },
	{ "force", "f", SWITCH, AT(force) },
	{ "process", "p", VALUE, AT(process) },
	{ "tty", "t", SWITCH, AT(terminal) },
	{ "cwd", "", VALUE, AT(cwd) },
	{ "env", "e", LIST, AT(variables) },
	{ "user", "u", VALUE, AT(user) },
	{ "format", "f", VALUE, AT(format) },
	{ "quiet", "q", SWITCH, AT(quiet) },
};
/* clang-format on */

static int print_help(void)
{
	puts("An OCI runtime that gives each container a microVM. It takes runc's command line.\n\n"
	     "usage: vmm-oci [--root DIR] [--config DIR] [--log FILE] [--log-format text|json]\n"
	     "               [--systemd-cgroup] COMMAND\n");
	FOR_EACH (subcommand, subcommands)
		printf("       vmm-oci %s %s\n", subcommand->name, subcommand->usage);
	puts("\n--root keeps the containers' states (default: /run/vmm-oci), and --config has the\n"
	     "operator's choices (default: /etc/vmm/oci).");
	return EXIT_SUCCESS;
}

static const struct flag *find_flag(const char *name, size_t size, const char *allowed)
{
	FOR_EACH (flag, flags) {
		char spaced[32] = "";
		const char *spelling = size == 1 ? flag->letter : flag->name;

		text_append(spaced, sizeof(spaced), " %s ", flag->name);
		if (strlen(spelling) == size && !strncmp(spelling, name, size) &&
		    strstr(allowed, spaced))
			return flag;
	}
	return NULL;
}

/* As Go reads them: with one dash or two, and the value after an = or in the next word. */
static int take_flag(char ***next, const char *allowed, struct words *words, struct error *err)
{
	const char *word = *(*next)++, *name = word + 1 + (word[1] == '-');
	size_t size = strcspn(name, "=");
	const struct flag *flag = size ? find_flag(name, size, allowed) : NULL;
	const char *value = name[size] ? name + size + 1 : NULL;

	if (!strcmp(name, "help") || !strcmp(name, "h"))
		exit(print_help());
	if (!strcmp(name, "version") || !strcmp(name, "v"))
		exit(printf("vmm-oci version %s\nspec: " OCI_VERSION "\n", vmm_version()) < 0);
	if (!flag)
		return fail(err, "there is no option %.80s here; see vmm-oci --help", word);
	void *place = (char *)words + flag->offset;
	if (flag->kind == SWITCH) {
		*(bool *)place = !value || strcmp(value, "false") != 0;
		return 0;
	}
	if (!value && !(value = **next))
		return fail(err, "--%s needs a value", flag->name);
	*next += !name[size];
	if (flag->kind == LIST)
		return text_list_append(place, value, err);
	*(const char **)place = value;
	return 0;
}

/* Options may follow the operands, but for those of exec, where they are the command's. */
static int take_rest(char **next, const struct subcommand *subcommand, struct words *words,
		     struct error *err)
{
	char **operands = next;
	int count = 0;

	for (bool takes_flags = true; *next;) {
		bool is_flag = takes_flags && (*next)[0] == '-' && (*next)[1];

		if (is_flag && strcmp(*next, "--") == 0)
			takes_flags = !next++;
		else if (is_flag && take_flag(&next, subcommand->flags, words, err) < 0)
			return -1;
		else if (!is_flag)
			operands[count++] = *next++;
		takes_flags &= !count || subcommand->most != ANY;
	}
	operands[count] = NULL;
	words->operands = operands;
	if (count < subcommand->least || count > subcommand->most)
		return fail(err, "the usage is: vmm-oci %s %.*s", subcommand->name,
			    (int)strcspn(subcommand->usage, "\n"), subcommand->usage);
	if (words->format && strcmp(words->format, "json") != 0 &&
	    strcmp(words->format, "table") != 0)
		return fail(err, "--format is table or json");
	return words->preserve_fds && strcmp(words->preserve_fds, "0") != 0
		       ? fail(err,
			      "--preserve-fds cannot pass a descriptor of the host's into a guest")
		       : 0;
}

static int dispatch(char **next, struct error *err)
{
	static struct words words = { .root = "/run/vmm-oci",
				      .config = "/etc/vmm/oci",
				      .bundle = "." };

	words.config = getenv("VMM_OCI_CONFIG") ?: words.config;
	while (*next && (*next)[0] == '-')
		if (take_flag(&next, GLOBAL_FLAGS, &words, err) < 0)
			return -1;
	log_open(words.log, words.log_format && strcmp(words.log_format, "json") == 0);
	if (!*next || strcmp(*next, "help") == 0)
		return print_help();
	FOR_EACH (subcommand, subcommands)
		if (strcmp(subcommand->name, *next) == 0)
			return take_rest(next + 1, subcommand, &words, err)
				       ?: subcommand->run(&words, err);
	return fail(err, "vmm-oci has no command %.80s; see vmm-oci --help", *next);
}

int main(int argc, char **argv)
{
	struct error err;
	int fd;

	/* A keeper lives long, and must hold nothing of its caller's but the three streams. */
	closefrom(STDERR_FILENO + 1);
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close(fd);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	setenv("VMM_HOME", "/var/lib/vmm-oci", false);
	int status = dispatch(argv + MIN(argc, 1), &err);
	if (status < 0)
		log_error(err.text);
	return status < 0 ? EXIT_FAILURE : status;
}
