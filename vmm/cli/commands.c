#include "commands.h"

#include "text.h"

const char commands_about[] =
	"Runs commands as root in jailed microVMs, each with a Linux kernel of its own.\n";

const char commands_statuses[] =
	"The exit status is CMD's, or 128+N after signal N, or 124 at a time limit, or 125 if\n"
	"vmm or the guest failed, or 126 if CMD cannot run, or 127 if it is not found.\n";

/* clang-format off */
const struct command commands[COMMAND_COUNT] = {
	[COMMAND_RUN] = {
		"run", command_run, "(--image IMAGE | --rootfs FILE | --from SNAPSHOT) [OPTIONS] [-- CMD...]",
		0, 0, OPERAND_OTHER, true, "run one command in a fresh sandbox",
		"The sandbox is gone when CMD exits. With no CMD, the image's own command runs. With\n"
		"neither, the root's own init boots with the console attached; Ctrl-] three times ends\n"
		"it. The word run may be left out.\n" },
	[COMMAND_CREATE] = {
		"create", command_create, "NAME (--image IMAGE | --rootfs FILE | --from SNAPSHOT) [OPTIONS]",
		0, 1, OPERAND_OTHER, false, "make a sandbox that stays",
		"Returns when it can run a command. -e, -w, -u and --max-output hold for every one.\n" },
	[COMMAND_EXEC] = {
		"exec", command_exec, "NAME [OPTIONS] -- CMD [ARG...]",
		1, 1, OPERAND_SANDBOX, true, "run a command in a sandbox",
		"Unless it is in the background, CMD is killed if vmm is.\n" },
	[COMMAND_PS] = {
		"ps", command_ps, "NAME [--json]",
		1, 1, OPERAND_SANDBOX, false, "list a sandbox's commands",
		"Those that run, and the last 128 in the background that have ended.\n" },
	[COMMAND_ATTACH] = {
		"attach", command_attach, "NAME ID [-i]",
		2, 2, OPERAND_SANDBOX, false, "get a background command's output and status",
		"Gives the last MiB of each stream, and then the rest as it comes. Ctrl-C, or Ctrl-]\n"
		"three times on the command's terminal, leaves it running.\n" },
	[COMMAND_KILL] = {
		"kill", command_kill, "NAME ID [--signal SIGNAL]",
		2, 2, OPERAND_SANDBOX, false, "end a command and all its processes", NULL },
	[COMMAND_CP] = {
		"cp", command_cp, "SOURCE NAME:DESTINATION | NAME:SOURCE DESTINATION [OPTIONS]",
		2, 2, OPERAND_FILE, false, "copy a file or a tree into or out of a sandbox",
		"If DESTINATION is a directory, the copy goes into it. DIR/. is what DIR holds.\n"
		"Write ./ before a path on the host that has a colon.\n" },
	[COMMAND_SSH_CONFIG] = {
		"ssh-config", command_ssh_config, "",
		0, 0, OPERAND_OTHER, false, "print what makes ssh NAME.vmm, scp and rsync work",
		"Put it at the top of ~/.ssh/config. The image needs sshd, and no network.\n" },
	[COMMAND_SSH_PROXY] = {
		"ssh-proxy", command_ssh_proxy, "NAME[.vmm]",
		1, 1, OPERAND_SANDBOX, false, "carry one SSH connection, as ssh's ProxyCommand", NULL },
	[COMMAND_LS] = {
		"ls", command_ls, "[OPTIONS]",
		0, 0, OPERAND_OTHER, false, "list sandboxes", NULL },
	[COMMAND_INSPECT] = {
		"inspect", command_inspect, "NAME [--show-env]",
		1, 1, OPERAND_SANDBOX, false, "show a sandbox's state and options, as JSON", NULL },
	[COMMAND_STATS] = {
		"stats", command_stats, "NAME [--json]",
		1, 1, OPERAND_SANDBOX, false, "show what a sandbox uses", NULL },
	[COMMAND_LOGS] = {
		"logs", command_logs, "NAME [OPTIONS]",
		1, 1, OPERAND_SANDBOX, false, "show a sandbox's events, even after its removal", NULL },
	[COMMAND_DIFF] = {
		"diff", command_diff, "(NAME | --until SNAPSHOT) [PATH...] [OPTIONS]",
		0, ANY_NUMBER, OPERAND_SANDBOX, false, "show what has changed on a sandbox's root",
		"It is read on the host from the disk's blocks. Each line is A, M or D and a path. A\n"
		"PATH stands for all below it, and may have * and ?. A bare name matches at any depth.\n" },
	[COMMAND_REPORT] = {
		"report", command_report, "(NAME | DIRECTORY/) [-o FILE]",
		1, 1, OPERAND_SANDBOX, false, "write a sandbox's log and diff as one HTML page",
		"One that has been removed has only its log. DIRECTORY is from vmm run --evidence.\n" },
	[COMMAND_STOP] = {
		"stop", command_stop, "NAME... [--timeout TIME]",
		1, ANY_NUMBER, OPERAND_SANDBOX, false, "shut sandboxes down, and keep their disks", NULL },
	[COMMAND_START] = {
		"start", command_start, "NAME...",
		1, ANY_NUMBER, OPERAND_SANDBOX, false, "boot sandboxes again", NULL },
	[COMMAND_UPDATE] = {
		"update", command_update, "NAME OPTIONS",
		1, 1, OPERAND_SANDBOX, false, "change a sandbox's labels, limits and network",
		"--cpus, --memory and --disk-size take effect at its next start, and the rest at once.\n"
		"--allow and -p replace their lists, and --deny and --secret add to theirs. none empties\n"
		"a list: --allow none closes the network. Any other --allow keeps the hosts of secrets\n"
		"open, and --allow +HOST adds a rule to the list.\n" },
	[COMMAND_RM] = {
		"rm", command_rm, "NAME... [OPTIONS]",
		1, ANY_NUMBER, OPERAND_SANDBOX, false, "end and remove sandboxes", NULL },
	[COMMAND_GC] = {
		"gc", command_gc, "[--keep-logs TIME]",
		0, 0, OPERAND_OTHER, false, "remove what has expired, or was left by a kill",
		"Prints the name of each sandbox that it removes. One from vmm create goes only when\n"
		"its TTL has passed. Logs go too, once their sandboxes have been gone for 30 days.\n" },
	[COMMAND_FORK] = {
		"fork", command_fork, "NAME CHILD... [OPTIONS]",
		2, ANY_NUMBER, OPERAND_SANDBOX, false, "clone a sandbox while it runs",
		"Each child has its processes, files, labels, limits, rules and secrets, but not its\n"
		"ports. Options change those as vmm update does.\n" },
	[COMMAND_SLEEP] = {
		"sleep", command_sleep, "NAME...",
		1, ANY_NUMBER, OPERAND_SANDBOX, false, "save sandboxes, and free their memory",
		"A command, a copy, SSH or a call to a published port wakes one.\n" },
	[COMMAND_WAKE] = {
		"wake", command_wake, "NAME... [--force]",
		1, ANY_NUMBER, OPERAND_SANDBOX, false, "let sandboxes that sleep go on",
		"It takes the values of their secrets from its environment, as vmm start does.\n" },
	[COMMAND_MIGRATE] = {
		"migrate", command_migrate, "NAME ([USER@]HOST | exec:COMMAND) [OPTIONS]",
		2, 2, OPERAND_SANDBOX, false, "move a sandbox to another host while it runs",
		"It runs ssh HOST vmm receive, or else COMMAND, which must lead to a vmm receive. That\n"
		"host needs the same base image.\n" },
	[COMMAND_RECEIVE] = {
		"receive", command_receive, "",
		0, 0, OPERAND_OTHER, false, "be the other end of vmm migrate, on standard I/O", NULL },
	[COMMAND_AUDIT_SHOW] = {
		"audit show", command_logs, "NAME [OPTIONS]",
		1, 1, OPERAND_SANDBOX, false, "show a sandbox's log, as vmm logs does",
		"With --json and no filter, it is the log as stored, which vmm audit verify takes.\n" },
	[COMMAND_AUDIT_VERIFY] = {
		"audit verify", command_audit_verify, "FILE [OPTIONS]",
		1, 1, OPERAND_FILE, false, "check that a log is whole, and whose it is",
		"- is standard input. Exits 0 if it is finished, 1 if it is unfinished (its sandbox\n"
		"exists or has crashed, or its end is missing), and 2 if it has been altered.\n" },
	[COMMAND_AUDIT_KEY] = {
		"audit key", command_audit_key, "",
		0, 0, OPERAND_OTHER, false, "print the public key that verifies this host's logs", NULL },
	[COMMAND_SNAPSHOT_CREATE] = {
		"snapshot create", command_snapshot_create, "NAME SNAPSHOT [--disk-only]",
		2, 2, OPERAND_SANDBOX, false, "save a sandbox as it is, for --from",
		"The sandbox goes on. A later snapshot of it stores only what has changed.\n" },
	[COMMAND_SNAPSHOT_LS] = {
		"snapshot ls", command_snapshot_ls, "[OPTIONS]",
		0, 0, OPERAND_OTHER, false, "list snapshots", NULL },
	[COMMAND_SNAPSHOT_VERIFY] = {
		"snapshot verify", command_snapshot_verify, "SNAPSHOT...",
		1, ANY_NUMBER, OPERAND_SNAPSHOT, false, "check every byte of snapshots", NULL },
	[COMMAND_SNAPSHOT_EXPORT] = {
		"snapshot export", command_snapshot_export, "SNAPSHOT FILE",
		2, 2, OPERAND_SNAPSHOT, false, "write a snapshot to one file",
		"- is standard output. The file does not hold the base image.\n" },
	[COMMAND_SNAPSHOT_IMPORT] = {
		"snapshot import", command_snapshot_import, "FILE SNAPSHOT [--rootfs FILE]",
		2, 2, OPERAND_FILE, false, "read a snapshot that has been exported",
		"- is standard input. This host needs the same base image.\n" },
	[COMMAND_SNAPSHOT_RM] = {
		"snapshot rm", command_snapshot_rm, "SNAPSHOT... [--force]",
		1, ANY_NUMBER, OPERAND_SNAPSHOT, false, "remove snapshots; their clones go on", NULL },
	[COMMAND_IMAGE_IMPORT] = {
		"image import", command_image_import, "SOURCE[:TAG] NAME [OPTIONS]",
		2, 2, OPERAND_FILE, false, "make an image of an archive or a directory",
		"SOURCE is an OCI layout or archive, what docker save writes, a tar archive of a root,\n"
		"an ext4 disk or a directory; - is standard input. TAG chooses among several images.\n" },
	[COMMAND_IMAGE_PULL] = {
		"image pull", command_image_pull, "NAME [OPTIONS]",
		1, 1, OPERAND_IMAGE, false, "fetch an image from a registry",
		"NAME is [REGISTRY/]NAME[:TAG][@DIGEST], as for Docker, whose logins are used.\n" },
	[COMMAND_IMAGE_BUILD] = {
		"image build", command_image_build, "FILE NAME [OPTIONS]",
		2, 2, OPERAND_FILE, false, "make an image from a YAML definition",
		"Its keys are base, packages, files, commands, environment, workdir, user, entrypoint,\n"
		"cmd, kernel and init. The steps run in a sandbox, in the order of the file.\n" },
	[COMMAND_IMAGE_LS] = {
		"image ls", command_image_ls, "[OPTIONS]",
		0, 0, OPERAND_OTHER, false, "list images", NULL },
	[COMMAND_IMAGE_INSPECT] = {
		"image inspect", command_image_inspect, "NAME",
		1, 1, OPERAND_IMAGE, false, "show an image's origin and settings, as JSON", NULL },
	[COMMAND_IMAGE_RM] = {
		"image rm", command_image_rm, "NAME... [--force]",
		1, ANY_NUMBER, OPERAND_IMAGE, false, "remove images that no sandbox has", NULL },
	[COMMAND_VOLUME_CREATE] = {
		"volume create", command_volume_create, "NAME --size SIZE",
		1, 1, OPERAND_OTHER, false, "make a data disk that outlives sandboxes", NULL },
	[COMMAND_VOLUME_LS] = {
		"volume ls", command_volume_ls, "[OPTIONS]",
		0, 0, OPERAND_OTHER, false, "list volumes", NULL },
	[COMMAND_VOLUME_RM] = {
		"volume rm", command_volume_rm, "NAME... [--force]",
		1, ANY_NUMBER, OPERAND_VOLUME, false, "remove volumes that no sandbox has", NULL },
	[COMMAND_SERVE] = {
		"serve", NULL, "[--image IMAGE | --rootfs FILE | --from SNAPSHOT] [OPTIONS]",
		0, 0, OPERAND_OTHER, false, "serve E2B's API, and a console",
		"The key is E2B_API_KEY, or is in --key-file. The root is that of the template \"base\";\n"
		"each image and snapshot is a template too. The sizes and limits hold for every\n"
		"sandbox. Sandboxes go on when the server ends.\n" },
	[COMMAND_MCP] = {
		"mcp", NULL, "(--image IMAGE | --rootfs FILE | --from SNAPSHOT) [OPTIONS]",
		0, 0, OPERAND_OTHER, false, "give an MCP client a sandbox, on standard I/O",
		"Its tools run commands, read and write files, checkpoint, roll back and diff. They can\n"
		"change none of these options. The sandbox goes when the client does.\n" },
	[COMMAND_DOCTOR] = {
		"doctor", command_doctor, "[--json]",
		0, 0, OPERAND_OTHER, false, "check that this host can run guests, and how safely",
		"Checks KVM, the jail, io_uring, and what guests share through the CPU and memory.\n"
		"Then it imports an image, boots it, and tries a copy, a diff and the gateway.\n"
		"Exits 0 if all of that works, even with warnings, and 125 if it does not.\n" },
};

#define AT(member) offsetof(struct invocation, member)
#define IN(command) BIT(COMMAND_##command)
#define NEW (IN(RUN) | IN(CREATE))
#define SIZED (NEW | IN(UPDATE))
#define CHANGEABLE (SIZED | IN(FORK))
#define DEFAULTS (IN(CREATE) | IN(FORK))
#define TASKS (IN(RUN) | IN(EXEC))
#define LISTS (IN(LS) | IN(IMAGE_LS) | IN(VOLUME_LS) | IN(SNAPSHOT_LS))
#define BUILD IN(IMAGE_BUILD)
#define FETCHES (IN(IMAGE_PULL) | BUILD)
#define IMPORTS (IN(IMAGE_IMPORT) | FETCHES)
#define LOGS (IN(LOGS) | IN(AUDIT_SHOW))
#define FRONTENDS (IN(SERVE) | IN(MCP))
#define LIMIT .is_limit = true
#define PLAIN .is_limit = false

const struct option_spec options[] = {
	{ "listen", 0, OPTION_STRING, AT(serve.listen), "[ADDRESS:]PORT",
	  "where to serve (default: 127.0.0.1:3000)", IN(SERVE), PLAIN },
	{ "key-file", 0, OPTION_STRING, AT(serve.key_file), "FILE",
	  "holds the key; a new one is made if it is missing", IN(SERVE), PLAIN },
	{ "tls-cert", 0, OPTION_STRING, AT(serve.certificate), "FILE",
	  "serve TLS with this chain of certificates, in PEM", IN(SERVE), PLAIN },
	{ "tls-key", 0, OPTION_STRING, AT(serve.private_key), "FILE",
	  "and this private key", IN(SERVE), PLAIN },
	{ "domain", 0, OPTION_STRING, AT(serve.domain), "NAME[:PORT]",
	  "a sandbox's ports are at PORT-ID.NAME (default: localhost)", IN(SERVE), PLAIN },
	{ "open-ports", 0, OPTION_FLAG, AT(serve.opens_ports), NULL,
	  "those need no token, unless a sandbox asks for one", IN(SERVE), PLAIN },
	{ "max-sandboxes", 0, OPTION_COUNT, AT(serve.max_sandboxes), "N",
	  "running or paused (default: 64)", IN(SERVE), PLAIN },
	{ "max-snapshots", 0, OPTION_COUNT, AT(serve.max_snapshots), "N",
	  "that it has made (default: 256)", IN(SERVE), PLAIN },
	{ "max-connections", 0, OPTION_COUNT, AT(serve.max_connections), "N",
	  "of clients, at once (default: 512)", IN(SERVE), PLAIN },
	{ "max-upload", 0, OPTION_SIZE, AT(serve.max_upload_bytes), "SIZE",
	  "in one request (default: 4G)", IN(SERVE), LIMIT },
	{ "max-timeout", 0, OPTION_DURATION, AT(serve.max_timeout_ms), "TIME",
	  "the longest timeout that a sandbox may get (default: 24h)", IN(SERVE), PLAIN },
	{ "client-timeout", 0, OPTION_DURATION, AT(serve.timeout_ms), "TIME",
	  "drop a client that stalls for this long (default: 30s)", IN(SERVE), PLAIN },

	{ "image", 0, OPTION_STRING, AT(config.image), "IMAGE",
	  "an image to boot; it is pulled if it is missing", NEW | FRONTENDS, PLAIN },
	{ "rootfs", 0, OPTION_STRING, AT(config.rootfs), "FILE",
	  "a raw disk image to boot; it is never written", NEW | FRONTENDS, PLAIN },
	{ "rootfs", 0, OPTION_STRING, AT(config.rootfs), "FILE",
	  "where its --rootfs is on the new host", IN(MIGRATE) | IN(SNAPSHOT_IMPORT), PLAIN },
	{ "rootfs", 0, OPTION_STRING, AT(config.rootfs), "FILE",
	  "where its --rootfs has moved to; it must hold the same bytes", IN(UPDATE), PLAIN },
	{ "from", 0, OPTION_STRING, AT(config.from), "SNAPSHOT",
	  "a snapshot to go on from, with no network but what is given", NEW | FRONTENDS, PLAIN },
	{ "kernel", 0, OPTION_STRING, AT(config.kernel), "FILE|full",
	  "a vmlinux or bzImage, or the one for Docker, FUSE and modules", NEW | BUILD | FRONTENDS, PLAIN },
	{ "initrd", 0, OPTION_STRING, AT(config.initrd), "FILE",
	  "an initramfs: the kernel's modules, or the root itself", NEW | IN(MCP), PLAIN },
	{ "append", 0, OPTION_STRING, AT(config.append), "TEXT",
	  "more for the kernel's command line", NEW | FRONTENDS, PLAIN },
	{ "init", 0, OPTION_FLAG, AT(init), NULL,
	  "boot the root's own init, such as systemd, and wait for it", NEW | IN(MCP), PLAIN },
	{ "cloud-init", 0, OPTION_STRING, AT(cloud_init), "FILE",
	  "likewise, and have cloud-init apply this #cloud-config", NEW, PLAIN },
	{ "cpus", 0, OPTION_COUNT, AT(config.cpus), "N",
	  "from 1, the default, to 32", SIZED | BUILD | FRONTENDS, PLAIN },
	{ "memory", 'm', OPTION_MEMORY, AT(config.memory_bytes), "SIZE",
	  "from 64M up (default: 512M)", SIZED | FRONTENDS, PLAIN },
	{ "memory", 'm', OPTION_MEMORY, AT(config.memory_bytes), "SIZE",
	  "from 64M up (default: 1G)", BUILD, PLAIN },
	{ "name", 0, OPTION_STRING, AT(config.name), "NAME",
	  "what to call the sandbox", NEW | IN(MCP), PLAIN },
	{ "label", 'l', OPTION_LIST, AT(config.labels), "KEY=VALUE",
	  "a label to find it by; may be repeated", CHANGEABLE | FRONTENDS, PLAIN },
	{ "label", 'l', OPTION_LIST, AT(config.labels), "KEY[=VALUE]",
	  "only those with this label; may be repeated", IN(LS), PLAIN },

	{ "disk-size", 0, OPTION_SIZE, AT(config.disk_bytes), "SIZE",
	  "grow the root's file system to this (an image: 8G more)", SIZED | BUILD | FRONTENDS, PLAIN },
	{ "read-only", 0, OPTION_FLAG, AT(read_only), NULL,
	  "a root that cannot be written, with /tmp and /run in memory", NEW | FRONTENDS, PLAIN },
	{ "disk", 0, OPTION_LIST, AT(config.disks), "FILE[:ro]",
	  "another disk, written in place; may be repeated", NEW, PLAIN },
	{ "volume", 'v', OPTION_LIST, AT(config.volumes), "NAME:PATH[:ro]",
	  "mount a volume; may be repeated", NEW, PLAIN },
	{ "copy-in", 0, OPTION_LIST, AT(config.copy_in), "HOST:GUEST",
	  "copy a file or a tree in first; may be repeated", NEW | IN(MCP), PLAIN },
	{ "copy-out", 0, OPTION_LIST, AT(config.copy_out), "GUEST:HOST",
	  "copy one out after CMD; may be repeated", IN(RUN), PLAIN },
	{ "copy-limit", 0, OPTION_SIZE, AT(config.copy_limit_bytes), "SIZE",
	  "the most that one copy may bring out (default: 4G)", IN(RUN) | IN(CP), LIMIT },
	{ "verbatim", 0, OPTION_FLAG, AT(verbatim), NULL,
	  "copy out links and Git's control files as the guest has them", IN(RUN) | IN(CP), PLAIN },
	{ "exclude", 0, OPTION_LIST, AT(diff.exclude), "PATTERN",
	  "leave this out; a bare name matches at any depth; may be repeated", IN(CP), PLAIN },

	{ "allow", 0, OPTION_LIST, AT(config.allow), "HOST[:PORTS]",
	  "open a name, *.suffix, address, range or public; may be repeated", CHANGEABLE | BUILD | IN(MCP), PLAIN },
	{ "deny", 0, OPTION_LIST, AT(config.deny), "HOST[:PORTS]",
	  "close it, whatever is allowed; may be repeated", CHANGEABLE | BUILD | IN(MCP), PLAIN },
	{ "allow", 0, OPTION_LIST, AT(config.allow), "HOST[:PORTS]",
	  "the most that a sandbox may reach (default: nothing); may be repeated", IN(SERVE), PLAIN },
	{ "deny", 0, OPTION_LIST, AT(config.deny), "HOST[:PORTS]",
	  "close it to all, whatever they ask; may be repeated", IN(SERVE), PLAIN },
	{ "secret", 0, OPTION_LIST, AT(config.secrets), "VARIABLE@HOST",
	  "send HOST this variable's value, which the guest never has", CHANGEABLE | BUILD | IN(MCP), PLAIN },
	{ "publish", 'p', OPTION_LIST, AT(config.publish), "HOST:GUEST",
	  "publish a TCP port, on 127.0.0.1 unless ADDRESS: comes first", CHANGEABLE, PLAIN },
	{ "network", 0, OPTION_STRING, AT(config.network), "NAME",
	  "reach the other sandboxes that have this, by their names", CHANGEABLE | BUILD | IN(MCP), PLAIN },
	{ "tap", 0, OPTION_STRING, AT(config.tap), "NAME",
	  "put eth0 on this TAP interface instead, with no rules or log", NEW | BUILD, PLAIN },
	{ "tap", 0, OPTION_STRING, AT(config.tap), "NAME",
	  "the TAP on the new host, if it has another name", IN(MIGRATE), PLAIN },
	{ "ip", 0, OPTION_STRING, AT(config.ip), "ADDRESS/LENGTH",
	  "the guest's IPv4 address", NEW | BUILD, PLAIN },
	{ "gateway", 0, OPTION_STRING, AT(config.gateway), "ADDRESS",
	  "its default route", NEW | BUILD, PLAIN },
	{ "vsock", 0, OPTION_STRING, AT(config.vsock), "SOCKET",
	  "make a Unix socket for vsock connections", NEW, PLAIN },

	{ "interactive", 'i', OPTION_FLAG, AT(interactive), NULL,
	  "pass standard input to the command", TASKS | IN(ATTACH), PLAIN },
	{ "tty", 't', OPTION_FLAG, AT(terminal), NULL,
	  "give CMD a terminal", TASKS, PLAIN },
	{ "detach", 'd', OPTION_FLAG, AT(detach), NULL,
	  "leave CMD in the background, and print its id", IN(EXEC), PLAIN },
	{ "env", 'e', OPTION_LIST, AT(command.environment), "NAME[=VALUE]",
	  "set a variable, or pass one on; may be repeated", TASKS | DEFAULTS | FRONTENDS, PLAIN },
	{ "env-file", 0, OPTION_LIST, AT(env_files), "FILE",
	  "likewise for each line of this file; -e overrides it", TASKS | DEFAULTS | FRONTENDS, PLAIN },
	{ "workdir", 'w', OPTION_STRING, AT(command.directory), "DIR",
	  "where CMD starts (default: the image's, or /)", TASKS | DEFAULTS | FRONTENDS, PLAIN },
	{ "user", 'u', OPTION_STRING, AT(command.user), "USER[:GROUP]",
	  "whom to be in the guest (default: the image's user, or root)", TASKS | DEFAULTS | FRONTENDS, PLAIN },
	{ "user", 'u', OPTION_STRING, AT(command.user), "USER[:GROUP]",
	  "whom to be in the guest (default: root)", IN(CP), PLAIN },
	{ "entrypoint", 0, OPTION_STRING, AT(config.entrypoint), "PROGRAM",
	  "in place of the image's entry point and command; '' is none", IN(RUN), PLAIN },

	{ "timeout", 0, OPTION_DURATION, AT(command.timeout_ms), "TIME",
	  "end the whole run after this long, such as 30s or 5m", IN(RUN), PLAIN },
	{ "timeout", 0, OPTION_DURATION, AT(command.timeout_ms), "TIME",
	  "kill all its processes after this long, such as 30s or 5m", IN(EXEC) | IN(CP), PLAIN },
	{ "timeout", 't', OPTION_DURATION, AT(grace_ms), "TIME",
	  "from SIGTERM to SIGKILL in the guest (default: 10s)", IN(STOP), PLAIN },
	{ "timeout", 0, OPTION_DURATION, AT(command.timeout_ms), "TIME",
	  "the longest that one command may take (default: 10m)", IN(MCP), PLAIN },
	{ "max-result", 0, OPTION_SIZE, AT(result_bytes), "SIZE",
	  "cut each output, file and diff to this (default: 16K)", IN(MCP), PLAIN },
	{ "ttl", 0, OPTION_DURATION, AT(config.ttl_ms), "TIME",
	  "remove the sandbox this long from now", CHANGEABLE | IN(MCP), LIMIT },
	{ "idle", 0, OPTION_DURATION, AT(config.idle_ms), "TIME",
	  "sleep after this long with no command, traffic or load", CHANGEABLE & ~IN(RUN), LIMIT },
	{ "cpu-quota", 0, OPTION_CPUS, AT(config.cpu_quota_percent), "CPUS",
	  "the host CPU time that it may use, such as 0.5 or 50%", CHANGEABLE | FRONTENDS, LIMIT },
	{ "disk-rate", 0, OPTION_RATE, AT(config.disk_bytes_per_s), "SIZE",
	  "bytes a second for all its disks, such as 50M", CHANGEABLE | FRONTENDS, LIMIT },
	{ "net-rate", 0, OPTION_RATE, AT(config.net_bytes_per_s), "SIZE",
	  "bytes a second on its network, each way", CHANGEABLE | FRONTENDS, LIMIT },
	{ "pids", 0, OPTION_COUNT, AT(config.pids), "N",
	  "the most processes; the guest enforces this itself", CHANGEABLE | FRONTENDS, LIMIT },
	{ "max-output", 0, OPTION_SIZE, AT(command.output_bytes), "SIZE",
	  "kill CMD if it writes more than this", TASKS | DEFAULTS | FRONTENDS, LIMIT },
	{ "log-size", 0, OPTION_SIZE, AT(config.log_bytes), "SIZE",
	  "past this, log no more of the guest's (default: 32M)", CHANGEABLE | FRONTENDS, LIMIT },
	{ "boot-timeout", 0, OPTION_DURATION, AT(config.boot_timeout_ms), "TIME",
	  "fail if no command can start by then (default: 2m)", CHANGEABLE | BUILD | FRONTENDS, PLAIN },
	{ "agent-timeout", 0, OPTION_DURATION, AT(config.agent_timeout_ms), "TIME",
	  "end a guest that is silent this long (default: 30s)", CHANGEABLE | BUILD | FRONTENDS, LIMIT },
	{ "jail", 0, OPTION_STRING, AT(jail), "best|strict",
	  "if the host lacks a layer: warn (default), or fail", NEW | IMPORTS | IN(DIFF) | FRONTENDS, PLAIN },

	{ "evidence", 0, OPTION_STRING, AT(config.evidence), "DIR",
	  "leave the diff, the log and the report there", IN(RUN), PLAIN },
	{ "audit-sink", 0, OPTION_LIST, AT(config.audit_sinks), "URL",
	  "copy the log to file:PATH, unix:PATH or syslog; may be repeated", NEW | FRONTENDS, PLAIN },
	{ "keep-logs", 0, OPTION_DURATION, AT(keep_logs_ms), "TIME",
	  "how long a log outlives its sandbox (default: 30d)", IN(GC), PLAIN },
	{ "event", 0, OPTION_LIST, AT(filter.events), "NAME",
	  "only these, such as exec or exec,exit; may be repeated", LOGS, PLAIN },
	{ "source", 0, OPTION_STRING, AT(filter.source), "host|guest",
	  "only what the host observed, or what the guest reported", LOGS, PLAIN },
	{ "task", 0, OPTION_STRING, AT(filter.task), "ID",
	  "only those of this command", LOGS, PLAIN },
	{ "since", 0, OPTION_STRING, AT(filter.since), "TIME",
	  "only the last 10m, say, or from 2030-01-31T08:00 in UTC", LOGS, PLAIN },
	{ "key", 0, OPTION_STRING, AT(key), "FILE|HEX",
	  "what vmm audit key prints where the log ended (default: here)", IN(AUDIT_VERIFY), PLAIN },
	{ "head", 0, OPTION_STRING, AT(head), "HASH",
	  "a record's hash from a sink; a log that lacks it has been cut", IN(AUDIT_VERIFY), PLAIN },
	{ "output", 'o', OPTION_STRING, AT(output), "FILE",
	  "where to write it (default: standard output)", IN(REPORT), PLAIN },
	{ "since", 0, OPTION_STRING, AT(diff.since), "SNAPSHOT",
	  "compare with this, and not with the start", IN(DIFF), PLAIN },
	{ "until", 0, OPTION_STRING, AT(diff.until), "SNAPSHOT",
	  "compare this, and no sandbox", IN(DIFF), PLAIN },
	{ "exclude", 0, OPTION_LIST, AT(diff.exclude), "PATTERN",
	  "leave this out, and all below it; may be repeated", IN(DIFF), PLAIN },
	{ "stat", 0, OPTION_FLAG, AT(stat), NULL,
	  "count the lines and bytes of each change", IN(DIFF), PLAIN },
	{ "patch", 'p', OPTION_FLAG, AT(patch), NULL,
	  "print a patch for git apply; with --json, add each file's", IN(DIFF), PLAIN },
	{ "export", 0, OPTION_STRING, AT(diff.export_directory), "DIR",
	  "also copy what was added or modified there", IN(DIFF), PLAIN },
	{ "verbatim", 0, OPTION_FLAG, AT(verbatim), NULL,
	  "keep all links and Git's files in a patch or an export", IN(DIFF), PLAIN },
	{ "max-size", 0, OPTION_SIZE, AT(diff.limit_bytes), "SIZE",
	  "the most in an export, a patch or a list (default: 4G)", IN(DIFF), LIMIT },
	{ "timeout", 0, OPTION_DURATION, AT(diff.timeout_ms), "TIME",
	  "give a partial diff after this long (default: 10m)", IN(DIFF), LIMIT },

	{ "if-older-than", 0, OPTION_DURATION, AT(image.if_older_than_ms), "TIME",
	  "leave a younger image alone, such as 7d", FETCHES, PLAIN },
	{ "pull", 0, OPTION_FLAG, AT(pull), NULL,
	  "pull the base, even if it is here", BUILD, PLAIN },
	{ "timeout", 0, OPTION_DURATION, AT(image.timeout_ms), "TIME",
	  "fail if the steps take longer than this", BUILD, PLAIN },
	{ "stall-timeout", 0, OPTION_DURATION, AT(image.stall_timeout_ms), "TIME",
	  "give up on a registry that is silent this long (default: 20s)", FETCHES, PLAIN },
	{ "max-size", 0, OPTION_SIZE, AT(image.limit_bytes), "SIZE",
	  "refuse an image that unpacks to more (default: 32G)", IMPORTS, PLAIN },
	{ "quiet", 'q', OPTION_FLAG, AT(quiet), NULL,
	  "do not print the commands' output", BUILD, PLAIN },

	{ "size", 0, OPTION_SIZE, AT(size_bytes), "SIZE",
	  "such as 10G; it takes room only as it fills", IN(VOLUME_CREATE), PLAIN },
	{ "signal", 's', OPTION_STRING, AT(signal), "SIGNAL",
	  "send this to its process group instead, such as TERM", IN(KILL), PLAIN },
	{ "follow", 'f', OPTION_FLAG, AT(follow), NULL,
	  "go on for as long as the sandbox runs", LOGS, PLAIN },
	{ "force", 'f', OPTION_FLAG, AT(force), NULL,
	  "pass over names that do not exist", IN(RM) | IN(IMAGE_RM) | IN(VOLUME_RM) |
	  IN(SNAPSHOT_RM), PLAIN },
	{ "force", 'f', OPTION_FLAG, AT(force), NULL,
	  "after a migration was cut short: it does not run there", IN(WAKE), PLAIN },
	{ "disk-only", 0, OPTION_FLAG, AT(disk_only), NULL,
	  "only its disk, so its clones boot; it may be stopped", IN(SNAPSHOT_CREATE), PLAIN },
	{ "volumes", 'v', OPTION_FLAG, AT(volumes), NULL,
	  "its volumes too, unless another sandbox has them", IN(RM), PLAIN },
	{ "quiet", 'q', OPTION_FLAG, AT(quiet), NULL,
	  "print only names", LISTS, PLAIN },
	{ "json", 0, OPTION_FLAG, AT(json), NULL,
	  "print JSON", LISTS | IN(PS) | IN(INSPECT) | IN(IMAGE_INSPECT) | IN(STATS) | LOGS |
	  IN(DOCTOR) | IN(DIFF) | IN(AUDIT_VERIFY), PLAIN },
	{ "show-env", 0, OPTION_FLAG, AT(show_env), NULL,
	  "in JSON, give the values of variables and not only their names",
	  IN(INSPECT) | IN(LS) | IN(SNAPSHOT_LS), PLAIN },
	{ "timings", 0, OPTION_FLAG, AT(timings), NULL,
	  "say where the time went", IN(RUN), PLAIN },
	{ "config", 0, OPTION_LIST, AT(config_files), "FILE",
	  "take options from YAML or JSON first", UINT64_MAX, PLAIN },
	{ "help", 'h', OPTION_FLAG, AT(help), NULL,
	  "show this", UINT64_MAX, PLAIN },
	{ 0 },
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
