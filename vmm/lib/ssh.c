/* OpenSSH's own sshd serves each connection, on the streams of a command. Nothing listens. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "api.h"
#include "fd.h"
#include "home.h"
#include "program.h"
#include "text.h"

#define KEY "id_ed25519"

/*
 * This script runs in the guest, with the user's public key as its argument. It ignores the image's
 * own settings and host keys. A session gets the variables that a command would, including the
 * placeholders for secrets.
 */
static const char script[] =
	"set -e; own=/dev/.vmm/ssh\n"
	"sshd=$(PATH=/usr/sbin:/usr/bin:/sbin:/usr/local/sbin:$PATH; command -v sshd) ||\n"
	"{ echo 'vmm: the image has no sshd; add the package openssh-server' >&2; exit 127; }\n"
	"variables=$(env | grep -E '^[A-Za-z_][A-Za-z0-9_]*=[^\"\\\\]*$' |\n"
	"  grep -vE '^(HOME|PWD|OLDPWD|SHLVL|TERM|USER|LOGNAME|_)=' | sed 's/.*/\"&\"/' |\n"
	"  tr '\\n' ' ')\n"
	"mkdir -p $own/$$ /run/sshd; chmod 755 /dev/.vmm $own\n"
	"[ -f $own/host ] || ssh-keygen -q -t ed25519 -N '' -f $own/$$/host </dev/null >&2\n"
	"ln $own/$$/host $own/host 2>/dev/null || true\n"
	"echo \"$1\" >$own/$$/keys; mv $own/$$/keys $own/keys; rm -r $own/$$\n"
	"pam=; [ ! -f /etc/pam.d/sshd ] || pam=-oUsePAM=yes\n"
	"exec $sshd -i -f /dev/null -h $own/host -oAuthorizedKeysFile=$own/keys $pam \\\n"
	"  -oStrictModes=no -oAuthenticationMethods=publickey -oPermitRootLogin=yes \\\n"
	"  -oPrintMotd=no -oLogLevel=ERROR '-oSubsystem=sftp internal-sftp' "
	"\"-oSetEnv=$variables\"\n";

static int generate(const char *path, struct error *err)
{
	const char *const arguments[] = { "ssh-keygen", "-q",  "-t", "ed25519", "-N", "",
					  "-C",		"vmm", "-f", path,	NULL };

	/* The caller's own handling of SIGCHLD may have reaped it. */
	if (program_run(&(struct program){ .arguments = arguments }, 0) < 0 && errno != ECHILD &&
	    errno != ESRCH)
		return fail_errno(err, "cannot run ssh-keygen, of the package openssh-client");
	return 0;
}

/* The public half is written last, so a pair is whole if that is there. */
static int provide_key(char path[PATH_MAX], char *public, size_t capacity, struct error *err)
{
	AUTO_CLOSE int directory = home_find(path, err) < 0 ? -1 : home_open(HOME_SSH, err);
	char public_path[PATH_MAX + sizeof(".pub")];

	if (directory < 0)
		return -1;
	text_append(path, PATH_MAX, "/" HOME_SSH "/" KEY);
	snprintf(public_path, sizeof(public_path), "%s.pub", path);
	if (fd_lock(directory, LOCK_EX, HOME_LOCK_MS) < 0)
		return fail_errno(err, "cannot lock %s", path);
	if (file_read_text(public_path, public, capacity) == 0 && public[0] &&
	    access(path, R_OK) == 0)
		return 0;
	unlink(path);
	unlink(public_path);
	if (generate(path, err) < 0)
		return -1;
	return file_read_text(public_path, public, capacity) < 0
		       ? fail(err, "ssh-keygen could not make %s", path)
		       : 0;
}

int vmm_ssh_identity(vmm_name_fn *found, void *context, struct vmm_error *error)
{
	char path[PATH_MAX], public[KIB];
	struct error err;

	if (provide_key(path, public, sizeof(public), &err) < 0)
		return api_result(-1, &err, error);
	found(context, path);
	return 0;
}

int vmm_ssh_connect(struct vmm_sandbox *sandbox, struct vmm_task **started, struct vmm_error *error)
{
	char path[PATH_MAX], public[KIB];
	const struct vmm_command command = {
		.size = sizeof(command),
		.arguments = (const char *[]){ "/bin/sh", "-c", script, "sshd", public, NULL },
		.directory = "/",
		.user = "0",
		.output_bytes = VMM_UNLIMITED,
	};
	struct error err;

	*started = NULL;
	if (provide_key(path, public, sizeof(public), &err) < 0)
		return api_result(-1, &err, error);
	return vmm_exec(sandbox, &command, started, error);
}
