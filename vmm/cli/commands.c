#include "commands.h"

#include "text.h"

const char commands_about[] =
	"Runs commands as root in jailed microVMs, each with a Linux kernel of its own.\n";

const char commands_statuses[] =
	"The exit status is CMD's, or 128+N after signal N, or 124 at a time limit, or 125 if\n"
	"vmm or the guest failed, or 126 if CMD cannot run, or 127 if it is not found.\n";

#define A_SANDBOX "the name of a sandbox"
#define A_SNAPSHOT "the name of a snapshot"
#define AN_IMAGE "the name of an image"
#define AN_ID "the id of a command, as vmm ps lists it"

/* clang-format off */
const struct command commands[COMMAND_COUNT] = {
	[COMMAND_RUN] = {
		"run", command_run, "(--image IMAGE | --rootfs FILE | --from SNAPSHOT) [OPTIONS] [-- CMD...]",
		{ 0 }, 0, OPERAND_OTHER, true, "run one command in a fresh sandbox",
		"The sandbox is gone when CMD exits. With no CMD, the image's own command runs. With\n"
		"neither, the root's own init boots with the console attached; Ctrl-] three times ends\n"
		"it. The word run may be left out.\n" },
	[COMMAND_CREATE] = {
		"create", command_create, "NAME (--image IMAGE | --rootfs FILE | --from SNAPSHOT) [OPTIONS]",
		{ 0 }, 1, OPERAND_OTHER, false, "make a persistent sandbox",
		"It returns when the sandbox can run a command. -e, -w, -u and --max-output become the\n"
		"defaults for every command.\n" },
	[COMMAND_EXEC] = {
		"exec", command_exec, "NAME [OPTIONS] -- CMD [ARG...]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, true, "run a command in a sandbox",
		"Unless it is in the background, CMD is killed if vmm is.\n" },
	[COMMAND_PS] = {
		"ps", command_ps, "NAME [--json]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false, "list a sandbox's commands",
		"It lists those that run, and the last 128 background commands that have ended.\n" },
	[COMMAND_ATTACH] = {
		"attach", command_attach, "NAME ID [-i]",
		{ A_SANDBOX, AN_ID }, 2, OPERAND_SANDBOX, false,
		"get a background command's output and status",
		"Gives the last MiB of each stream, and then the rest as it comes. Ctrl-C, or Ctrl-]\n"
		"three times on the command's terminal, leaves it running.\n" },
	[COMMAND_KILL] = {
		"kill", command_kill, "NAME ID [--signal SIGNAL]",
		{ A_SANDBOX, AN_ID }, 2, OPERAND_SANDBOX, false,
		"end a command and all its processes", NULL },
	[COMMAND_CP] = {
		"cp", command_cp, "SOURCE NAME:DESTINATION | NAME:SOURCE DESTINATION [OPTIONS]",
		{ "a source", "a destination" }, 2, OPERAND_FILE, false,
		"copy a file or a tree into or out of a sandbox",
		"If DESTINATION is a directory, the copy goes into it. DIR/. is what DIR holds.\n"
		"Write ./ before a path on the host that has a colon.\n" },
	[COMMAND_SSH_CONFIG] = {
		"ssh-config", command_ssh_config, "",
		{ 0 }, 0, OPERAND_OTHER, false, "print what makes ssh NAME.vmm, scp and rsync work",
		"Put it at the top of ~/.ssh/config. The image needs sshd, and no network.\n" },
	[COMMAND_SSH_PROXY] = {
		"ssh-proxy", command_ssh_proxy, "NAME[.vmm]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false,
		"carry one SSH connection, as ssh's ProxyCommand", NULL },
	[COMMAND_LS] = {
		"ls", command_ls, "[OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "list sandboxes", NULL },
	[COMMAND_INSPECT] = {
		"inspect", command_inspect, "NAME [--show-env]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false,
		"show a sandbox's state and options, as JSON", NULL },
	[COMMAND_STATS] = {
		"stats", command_stats, "NAME [--json]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false, "show what a sandbox uses", NULL },
	[COMMAND_LOGS] = {
		"logs", command_logs, "NAME [OPTIONS]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false,
		"show a sandbox's events, even after its removal", NULL },
	[COMMAND_DIFF] = {
		"diff", command_diff, "(NAME | --until SNAPSHOT) [PATH...] [OPTIONS]",
		{ 0 }, ANY_NUMBER, OPERAND_SANDBOX, false,
		"show what has changed on a sandbox's root",
		"It is read on the host from the disk's blocks. Each line is A, M or D and a path. A\n"
		"PATH stands for all below it, and may have * and ?. A bare name matches at any depth.\n" },
	[COMMAND_REPORT] = {
		"report", command_report, "(NAME | DIRECTORY/) [-o FILE]",
		{ "the name of a sandbox, or a directory of evidence" }, 1, OPERAND_SANDBOX, false,
		"write a sandbox's log and diff as one HTML page",
		"A removed sandbox has only its log. DIRECTORY is from vmm run --evidence.\n" },
	[COMMAND_STOP] = {
		"stop", command_stop, "NAME... [--timeout TIME]",
		{ A_SANDBOX }, ANY_NUMBER, OPERAND_SANDBOX, false,
		"shut sandboxes down, and keep their disks", NULL },
	[COMMAND_START] = {
		"start", command_start, "NAME...",
		{ A_SANDBOX }, ANY_NUMBER, OPERAND_SANDBOX, false, "boot sandboxes again", NULL },
	[COMMAND_UPDATE] = {
		"update", command_update, "NAME OPTIONS",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false,
		"change a sandbox's labels, limits and network",
		"--cpus, --memory and --disk-size take effect at its next start, and the rest at once.\n"
		"--allow and -p replace their lists, and --deny and --secret add to theirs. none empties\n"
		"a list: --allow none closes the network. Any other --allow keeps the hosts of secrets\n"
		"open, and --allow +HOST adds a rule to the list.\n" },
	[COMMAND_RM] = {
		"rm", command_rm, "NAME... [OPTIONS]",
		{ A_SANDBOX }, ANY_NUMBER, OPERAND_SANDBOX, false,
		"end and remove sandboxes", NULL },
	[COMMAND_GC] = {
		"gc", command_gc, "[--keep-logs TIME]",
		{ 0 }, 0, OPERAND_OTHER, false, "remove expired sandboxes, and what killed processes left",
		"Prints the name of each sandbox that it removes. A persistent one goes only when\n"
		"its TTL has passed. Logs go too, once their sandboxes have been gone for 30 days.\n" },
	[COMMAND_FORK] = {
		"fork", command_fork, "NAME CHILD... [OPTIONS]",
		{ A_SANDBOX, "a name for the clone" }, ANY_NUMBER, OPERAND_SANDBOX, false,
		"clone a sandbox while it runs",
		"Each child has the sandbox's processes, files, labels, limits, rules and secrets, but\n"
		"not its ports. Options change those as vmm update does.\n" },
	[COMMAND_SLEEP] = {
		"sleep", command_sleep, "NAME...",
		{ A_SANDBOX }, ANY_NUMBER, OPERAND_SANDBOX, false,
		"save sandboxes, and free their memory",
		"A command, a copy, SSH or a connection to a published port wakes one.\n" },
	[COMMAND_WAKE] = {
		"wake", command_wake, "NAME... [--force]",
		{ A_SANDBOX }, ANY_NUMBER, OPERAND_SANDBOX, false, "wake sleeping sandboxes",
		"It takes the values of their secrets from its environment, as vmm start does.\n" },
	[COMMAND_MIGRATE] = {
		"migrate", command_migrate, "NAME ([USER@]HOST | exec:COMMAND) [OPTIONS]",
		{ A_SANDBOX, "the host to move it to" }, 2, OPERAND_SANDBOX, false,
		"move a sandbox to another host while it runs",
		"It runs ssh HOST vmm receive, or else COMMAND, which must lead to a vmm receive. That\n"
		"host needs the same base image.\n" },
	[COMMAND_RECEIVE] = {
		"receive", command_receive, "",
		{ 0 }, 0, OPERAND_OTHER, false,
		"receive a sandbox from vmm migrate, on standard I/O", NULL },
	[COMMAND_AUDIT_SHOW] = {
		"audit show", command_logs, "NAME [OPTIONS]",
		{ A_SANDBOX }, 1, OPERAND_SANDBOX, false, "show a sandbox's log, as vmm logs does",
		"With --json and no filter, it is the log as stored, which vmm audit verify takes.\n" },
	[COMMAND_AUDIT_VERIFY] = {
		"audit verify", command_audit_verify, "FILE [OPTIONS]",
		{ "the file of a log" }, 1, OPERAND_FILE, false,
		"check that a log is whole, and whose it is",
		"- is standard input. Exits 0 if it is finished, 1 if it is unfinished (its sandbox\n"
		"exists or has crashed, or its end is missing), and 2 if it has been altered.\n" },
	[COMMAND_AUDIT_KEY] = {
		"audit key", command_audit_key, "",
		{ 0 }, 0, OPERAND_OTHER, false,
		"print the public key that verifies this host's logs", NULL },
	[COMMAND_SNAPSHOT_CREATE] = {
		"snapshot create", command_snapshot_create, "NAME SNAPSHOT [--disk-only]",
		{ A_SANDBOX, "a name for the snapshot" }, 2, OPERAND_SANDBOX, false,
		"save a sandbox as it is, for --from",
		"The sandbox keeps running. A later snapshot stores only what has changed.\n" },
	[COMMAND_SNAPSHOT_LS] = {
		"snapshot ls", command_snapshot_ls, "[OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "list snapshots", NULL },
	[COMMAND_SNAPSHOT_VERIFY] = {
		"snapshot verify", command_snapshot_verify, "SNAPSHOT...",
		{ A_SNAPSHOT }, ANY_NUMBER, OPERAND_SNAPSHOT, false,
		"check every byte of snapshots", NULL },
	[COMMAND_SNAPSHOT_EXPORT] = {
		"snapshot export", command_snapshot_export, "SNAPSHOT FILE",
		{ A_SNAPSHOT, "a file to write" }, 2, OPERAND_SNAPSHOT, false,
		"write a snapshot to one file",
		"- is standard output. The file does not hold the base image.\n" },
	[COMMAND_SNAPSHOT_IMPORT] = {
		"snapshot import", command_snapshot_import, "FILE SNAPSHOT [--rootfs FILE]",
		{ "a file to read", "a name for the snapshot" }, 2, OPERAND_FILE, false,
		"read a snapshot that has been exported",
		"- is standard input. This host needs the same base image.\n" },
	[COMMAND_SNAPSHOT_RM] = {
		"snapshot rm", command_snapshot_rm, "SNAPSHOT... [--force]",
		{ A_SNAPSHOT }, ANY_NUMBER, OPERAND_SNAPSHOT, false,
		"remove snapshots; their clones are not affected", NULL },
	[COMMAND_POOL_CREATE] = {
		"pool create", command_pool_create,
		"NAME (--image IMAGE | --rootfs FILE | --from SNAPSHOT) --size N [OPTIONS]",
		{ "a name for the pool" }, 1, OPERAND_OTHER, false,
		"keep sandboxes started, for --pool",
		"Each is used once, and then another is started. The machine is the pool's. Its rules,\n"
		"limits, labels and variables are defaults, which run and create can add to.\n" },
	[COMMAND_POOL_LS] = {
		"pool ls", command_pool_ls, "[OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "list pools", NULL },
	[COMMAND_POOL_RM] = {
		"pool rm", command_pool_rm, "NAME... [--force]",
		{ "the name of a pool" }, ANY_NUMBER, OPERAND_POOL, false,
		"remove pools; sandboxes taken from them go on", NULL },
	[COMMAND_IMAGE_IMPORT] = {
		"image import", command_image_import, "SOURCE[:TAG] NAME [OPTIONS]",
		{ "an archive or a directory", "a name for the image" }, 2, OPERAND_FILE, false,
		"make an image of an archive or a directory",
		"SOURCE is an OCI layout or archive, what docker save writes, a tar archive of a root,\n"
		"an ext4 disk or a directory; - is standard input. TAG chooses among several images.\n" },
	[COMMAND_IMAGE_PULL] = {
		"image pull", command_image_pull, "NAME [OPTIONS]",
		{ "an image to fetch, such as debian:13" }, 1, OPERAND_IMAGE, false,
		"fetch an image from a registry",
		"NAME is [REGISTRY/]NAME[:TAG][@DIGEST], as for Docker, whose logins are used.\n" },
	[COMMAND_IMAGE_BUILD] = {
		"image build", command_image_build, "FILE NAME [OPTIONS]",
		{ "the file of a definition", "a name for the image" }, 2, OPERAND_FILE, false,
		"make an image from a YAML definition",
		"Its keys are base, packages, files, commands, environment, workdir, user, entrypoint,\n"
		"cmd, kernel and init. The steps run in a sandbox, in the order of the file.\n" },
	[COMMAND_IMAGE_LS] = {
		"image ls", command_image_ls, "[OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "list images", NULL },
	[COMMAND_IMAGE_INSPECT] = {
		"image inspect", command_image_inspect, "NAME",
		{ AN_IMAGE }, 1, OPERAND_IMAGE, false,
		"show an image's origin and settings, as JSON", NULL },
	[COMMAND_IMAGE_RM] = {
		"image rm", command_image_rm, "NAME... [--force]",
		{ AN_IMAGE }, ANY_NUMBER, OPERAND_IMAGE, false,
		"remove images that no sandbox uses", NULL },
	[COMMAND_VOLUME_CREATE] = {
		"volume create", command_volume_create, "NAME --size SIZE",
		{ "a name for the volume" }, 1, OPERAND_OTHER, false,
		"make a data disk that outlives sandboxes", NULL },
	[COMMAND_VOLUME_LS] = {
		"volume ls", command_volume_ls, "[OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "list volumes", NULL },
	[COMMAND_VOLUME_RM] = {
		"volume rm", command_volume_rm, "NAME... [--force]",
		{ "the name of a volume" }, ANY_NUMBER, OPERAND_VOLUME, false,
		"remove volumes that no sandbox uses", NULL },
	[COMMAND_SERVE] = {
		"serve", NULL, "[--image IMAGE | --rootfs FILE | --from SNAPSHOT] [OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "serve E2B's API, and a console",
		"The key is E2B_API_KEY, or is in --key-file. The root is that of the template \"base\";\n"
		"each image and snapshot is a template too. The sizes and limits hold for every\n"
		"sandbox. Sandboxes keep running when the server ends.\n" },
	[COMMAND_MCP] = {
		"mcp", NULL, "(--image IMAGE | --rootfs FILE | --from SNAPSHOT) [OPTIONS]",
		{ 0 }, 0, OPERAND_OTHER, false, "give an MCP client a sandbox, on standard I/O",
		"Its tools run commands, read and write files, checkpoint, roll back and diff. They can\n"
		"change none of these options. The sandbox is removed when the client exits.\n" },
	[COMMAND_DOCTOR] = {
		"doctor", command_doctor, "[--json]",
		{ 0 }, 0, OPERAND_OTHER, false,
		"check that this host can run guests, and how safely",
		"Checks KVM, the jail, io_uring, and what guests share through the CPU and memory.\n"
		"Then it imports an image, boots it, and tries a copy, a diff and the gateway.\n"
		"Exits 0 if all of that works, even with warnings, and 125 if it does not.\n" },
};
/* clang-format on */

const char *command_in_group(const struct command *command, const char *group)
{
	return text_after(text_after(command->name, group) ?: "", " ");
}

bool command_is_group(const char *word)
{
	FOR_EACH (command, commands)
		if (command_in_group(command, word))
			return true;
	return false;
}
