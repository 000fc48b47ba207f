/* vmm ssh-config, and the check that its settings are in force. */
#include <limits.h>
#include <string.h>

#include "cli.h"
#include "fd.h"
#include "program.h"
#include "text.h"

/* Quotes a word twice: for ssh, which expands each %, and for the shell that ssh then runs. */
static void print_word(const char *text, size_t size, char quote)
{
	putchar(quote);
	for (const char *letter = text; letter < text + size; letter++) {
		if (*letter == '%')
			fputs("%%", stdout);
		else if (*letter == '\'' && quote == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*letter);
	}
	putchar(quote);
}

static void keep_path(void *context, const char *path)
{
	snprintf(context, PATH_MAX, "%s", path);
}

/* The socket in the state directory proves who the sandbox is, so its host key is not checked. */
int command_ssh_config(struct invocation *invocation)
{
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	char key[PATH_MAX];
	struct vmm_error error;

	(void)invocation;
	if (vmm_ssh_identity(keep_path, key, &error) < 0)
		return say("%s", error.message);
	if (!program || strchr(program, '\n') || strpbrk(key, "\n\"\\$"))
		return say("ssh cannot be told the path of vmm, or that of %s", key);
	const char *home_end = memrchr(key, '/', (size_t)(strrchr(key, '/') - key));
	fputs("# This must come before any Host *, since ssh keeps the first value that it reads.\n"
	      "Host *.vmm\n  ProxyCommand env VMM_HOME=",
	      stdout);
	print_word(key, (size_t)(home_end - key), '\'');
	putchar(' ');
	print_word(program, strlen(program), '\'');
	fputs(" ssh-proxy '%n'\n  IdentityFile ", stdout);
	print_word(key, strlen(key), '"');
	puts("\n  IdentitiesOnly yes\n"
	     "  User root\n"
	     "  StrictHostKeyChecking no\n"
	     "  UserKnownHostsFile /dev/null\n"
	     "  LogLevel ERROR\n"
	     "  ForwardAgent no\n"
	     "  ForwardX11 no");
	return EXIT_SUCCESS;
}

/*
 * ssh keeps the first value that it reads, so an earlier "Host *" overrides our settings. This asks
 * about a name that no sandbox can have, and so leaves alone what the user chose for one of them.
 */
bool cli_check_ssh_config(void)
{
	AUTO_FCLOSE FILE *settings = fdopen(fd_holding("", 0), "r");
	const struct program ssh = { (const char *[]){ "ssh", "-G", "+.vmm", NULL },
				     .fds = { -1, settings ? fileno(settings) : -1 }, 2 };
	const char *forwarded = NULL;
	bool is_ours = false;
	char line[PATH_MAX * 3];

	if (!settings || (program_run(&ssh, 0) < 0 && errno != ENOENT && errno != ECHILD)) {
		say("cannot run ssh to check its settings: %m");
		return false;
	}
	rewind(settings);
	while (fgets(line, sizeof(line), settings)) {
		is_ours |= text_after(line, "proxycommand ") && strstr(line, " ssh-proxy ");
		if (text_after(line, "forwardagent ") && strcmp(line, "forwardagent no\n") != 0)
			forwarded = "agent";
		if (strcmp(line, "forwardx11 yes\n") == 0)
			forwarded = "X11 display";
	}
	if (!is_ours || !forwarded)
		return true;
	say("your ssh settings would forward your %s to the sandbox; put those of vmm ssh-config "
	    "first in ~/.ssh/config",
	    forwarded);
	return false;
}
