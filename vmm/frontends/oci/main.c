/* vmm-oci's command line, which is runc's. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "oci.h"
#include "parser.h"

#define ANY INT32_MAX

/* These are the bits in the `commands` of a flag. The first is for those before the subcommand. */
enum {
	GLOBAL = 1 << 0,
	CREATE = 1 << 1,
	RUN = 1 << 2,
	KILL = 1 << 3,
	DELETE = 1 << 4,
	EXEC = 1 << 5,
	PS = 1 << 6,
	LIST = 1 << 7,
	OTHER = 1 << 8,
};

/* clang-format off */
static const struct subcommand {
	const char *name;
	oci_fn *run;
	size_t least, most; /* How many operands it takes. */
	uint64_t bit;
	const char *usage;
} subcommands[] = {
	{ "create", oci_create, 1, 1, CREATE,
	  "[--bundle DIR] [--pid-file FILE] [--console-socket SOCKET] ID" },
	{ "start", oci_start, 1, 1, OTHER, "ID" },
	{ "run", oci_run, 1, 1, RUN, "[--detach] [the options of create] ID" },
	{ "state", oci_state, 1, 1, OTHER, "ID" },
	{ "kill", oci_kill, 1, 2, KILL, "[--all] ID [SIGNAL]" },
	{ "delete", oci_delete, 1, 1, DELETE, "[--force] ID" },
	{ "exec", oci_exec, 1, ANY, EXEC,
	  "[--detach] [--tty] [--env K=V] [--cwd DIR] [--user UID[:GID]]\n"
	  "                    [--pid-file FILE] [--console-socket SOCKET] (--process FILE ID | ID CMD...)" },
	{ "ps", oci_ps, 1, 1, PS, "[--format table|json] ID" },
	{ "pause", oci_pause, 1, 1, OTHER, "ID" },
	{ "resume", oci_resume, 1, 1, OTHER, "ID" },
	{ "list", oci_list, 0, 0, LIST, "[--format table|json] [--quiet]" },
};

#define FLAG(name, letter, type, member, where) \
	{ name, letter, type, offsetof(struct args, member), .commands = (where) }

static const struct option_spec flags[] = {
	FLAG("help", 'h', OPTION_FLAG, help, UINT64_MAX),
	FLAG("version", 'v', OPTION_FLAG, version, UINT64_MAX),
	FLAG("root", 0, OPTION_STRING, root, GLOBAL),
	FLAG("log", 0, OPTION_STRING, log, GLOBAL),
	FLAG("log-format", 0, OPTION_STRING, log_format, GLOBAL),
	FLAG("config", 0, OPTION_STRING, config, GLOBAL),
	FLAG("systemd-cgroup", 0, OPTION_FLAG, systemd_cgroup, GLOBAL),
	FLAG("debug", 0, OPTION_FLAG, ignored_flag, GLOBAL),
	FLAG("rootless", 0, OPTION_STRING, ignored, GLOBAL),
	FLAG("bundle", 'b', OPTION_STRING, bundle, CREATE | RUN),
	FLAG("pid-file", 0, OPTION_STRING, pid_file, CREATE | RUN | EXEC),
	FLAG("console-socket", 0, OPTION_STRING, console_socket, CREATE | RUN | EXEC),
	FLAG("preserve-fds", 0, OPTION_STRING, preserve_fds, CREATE | RUN | EXEC),
	FLAG("no-pivot", 0, OPTION_FLAG, ignored_flag, CREATE | RUN),
	FLAG("no-new-keyring", 0, OPTION_FLAG, ignored_flag, CREATE | RUN),
	FLAG("detach", 'd', OPTION_FLAG, detach, RUN | EXEC),
	FLAG("all", 'a', OPTION_FLAG, ignored_flag, KILL),
	FLAG("force", 'f', OPTION_FLAG, force, DELETE),
	FLAG("process", 'p', OPTION_STRING, process, EXEC),
	FLAG("tty", 't', OPTION_FLAG, terminal, EXEC),
	FLAG("cwd", 0, OPTION_STRING, cwd, EXEC),
	FLAG("env", 'e', OPTION_LIST, variables, EXEC),
	FLAG("user", 'u', OPTION_STRING, user, EXEC),
	FLAG("format", 'f', OPTION_STRING, format, PS | LIST),
	FLAG("quiet", 'q', OPTION_FLAG, quiet, LIST),
	{ 0 },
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

/* Reads the flags that have BIT from WORDS, and makes the other words the operands. */
static int read_flags(char **words, uint64_t bit, size_t most, struct args *args, struct error *err)
{
	static char *operands[4]; /* It holds one more than any subcommand takes, and a NULL. */
	struct parser parser = { flags, bit, "vmm-oci", args, words, .has_go_syntax = true };

	/* Where operands are not counted, the first of them ends the flags. */
	if (parser_read(&parser, operands, most == ANY ? 0 : ARRAY_LEN(operands) - 1, err) < 0)
		return -1;
	if (args->help)
		exit(print_help());
	if (args->version)
		exit(printf("vmm-oci version %s\nspec: " OCI_VERSION "\n", vmm_version()) < 0);
	args->operands = most == ANY ? parser.next : operands;
	return 0;
}

static int read_rest(const struct subcommand *subcommand, struct args *args, struct error *err)
{
	size_t count = 0;

	if (read_flags(args->operands + 1, subcommand->bit, subcommand->most, args, err) < 0)
		return -1;
	while (args->operands[count])
		count++;
	if (count < subcommand->least || count > subcommand->most)
		return fail(err, "the usage is: vmm-oci %s %.*s", subcommand->name,
			    (int)strcspn(subcommand->usage, "\n"), subcommand->usage);
	if (args->format && strcmp(args->format, "json") != 0 && strcmp(args->format, "table") != 0)
		return fail(err, "--format is table or json");
	return args->preserve_fds && strcmp(args->preserve_fds, "0") != 0
		       ? fail(err,
			      "--preserve-fds cannot pass a descriptor of the host's into a guest")
		       : 0;
}

static int dispatch(char **argv, struct error *err)
{
	static struct args args = { .root = "/run/vmm-oci",
				    .config = "/etc/vmm/oci",
				    .bundle = "." };

	args.config = getenv("VMM_OCI_CONFIG") ?: args.config;
	if (read_flags(argv + 1, GLOBAL, ANY, &args, err) < 0)
		return -1;
	const char *name = args.operands[0];
	log_open(args.log, args.log_format && strcmp(args.log_format, "json") == 0);
	if (!name || strcmp(name, "help") == 0)
		return print_help();
	FOR_EACH (subcommand, subcommands)
		if (strcmp(subcommand->name, name) == 0)
			return read_rest(subcommand, &args, err) ?: subcommand->run(&args, err);
	return fail(err, "vmm-oci has no command %.80s; see vmm-oci --help", name);
}

int main(int argc, char **argv)
{
	static const char *const cli_names[] = { NULL };
	struct error err;
	int fd;

	/* A shim lives long, and must hold nothing of its caller's but the three streams. */
	closefrom(STDERR_FILENO + 1);
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close(fd);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	vmm_set_names(cli_names);
	setenv("VMM_HOME", "/var/lib/vmm-oci", false);
	int status = argc ? dispatch(argv, &err) : print_help();
	if (status < 0)
		log_error(err.text);
	return status < 0 ? EXIT_FAILURE : status;
}
