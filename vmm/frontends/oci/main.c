/* vmm-oci's command line, which is runc's. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <unistd.h>

#include "oci.h"

#define ANY INT32_MAX
#define FIRST_CODE 256 /* what getopt returns for flags[0]; lower codes are its errors */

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
#define AT(member) offsetof(struct args, member)

static const struct flag {
	const char *name, *letter;
	enum { SWITCH, VALUE, LIST } kind;
	size_t offset;
} flags[] = {
	{ "help", "h", SWITCH, AT(help) },
	{ "version", "v", SWITCH, AT(version) },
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

static int store(const struct flag *flag, struct args *args, struct error *err)
{
	void *place = (char *)args + flag->offset;

	if (flag->kind == LIST)
		return text_list_append(place, optarg, err);
	if (flag->kind == SWITCH)
		*(bool *)place = !optarg || strcmp(optarg, "false") != 0;
	else
		*(const char **)place = optarg;
	return 0;
}

/*
 * Reads the ALLOWED flags, and returns the number of operands. As in Go, a flag has one dash or
 * two, and a switch may be given =false. If IS_IN_ORDER, the first operand ends the flags.
 */
static int read_flags(char **argv, const char *allowed, bool is_in_order, struct args *args,
		      struct error *err)
{
	struct option known[2 * ARRAY_LEN(flags) + 1] = { 0 }, *next = known;
	int argc = 0;

	FOR_EACH (flag, flags) {
		int value = flag->kind == SWITCH ? optional_argument : required_argument;
		int code = FIRST_CODE + (int)(flag - flags);
		char spaced[32] = "";

		text_append(spaced, sizeof(spaced), " %s ", flag->name);
		if (!strstr(allowed, spaced) && !strstr(" help version ", spaced))
			continue;
		*next++ = (struct option){ flag->name, value, NULL, code };
		if (flag->letter[0])
			*next++ = (struct option){ flag->letter, value, NULL, code };
	}
	while (argv[argc])
		argc++;
	optind = 0;
	for (int code;
	     (code = getopt_long_only(argc, argv, is_in_order ? "+:" : ":", known, NULL)) >= 0;) {
		if (code == ':')
			return fail(err, "%.80s needs a value", argv[optind - 1]);
		if (code < FIRST_CODE)
			return fail(err, "there is no option %.80s here; see vmm-oci --help",
				    argv[optind - 1]);
		if (store(&flags[code - FIRST_CODE], args, err) < 0)
			return -1;
	}
	if (args->help)
		exit(print_help());
	if (args->version)
		exit(printf("vmm-oci version %s\nspec: " OCI_VERSION "\n", vmm_version()) < 0);
	args->operands = argv + MIN(optind, argc);
	return argc - MIN(optind, argc);
}

/* Flags may follow the operands, except in exec, where they belong to the guest's command. */
static int read_rest(const struct subcommand *subcommand, struct args *args, struct error *err)
{
	int count =
		read_flags(args->operands, subcommand->flags, subcommand->most == ANY, args, err);

	if (count < 0)
		return -1;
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
	if (read_flags(argv, GLOBAL_FLAGS, true, &args, err) < 0)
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
	struct error err;
	int fd;

	/* A shim lives long, and must hold nothing of its caller's but the three streams. */
	closefrom(STDERR_FILENO + 1);
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close(fd);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	setenv("VMM_HOME", "/var/lib/vmm-oci", false);
	int status = argc ? dispatch(argv, &err) : print_help();
	if (status < 0)
		log_error(err.text);
	return status < 0 ? EXIT_FAILURE : status;
}
