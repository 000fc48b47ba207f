/* Turns the OCI's `process` object into a struct vmm_command. */
#include "spec.h"

#define MAX_GROUPS 1000

/* The position of each name is its number in Linux. */
static const char resources[] =
	"CPU FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS LOCKS SIGPENDING "
	"MSGQUEUE NICE RTPRIO RTTIME";
static const char capabilities[] =
	"CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP "
	"LINUX_IMMUTABLE "
	"NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO "
	"SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME "
	"SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN "
	"SYSLOG "
	"WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";

/* Returns the position of GIVEN among NAMES, or -1. */
static int find_number(const char *names, const char *prefix, const char *given)
{
	const char *name = text_after(given, prefix) ?: "";

	for (int number = 0; *names; number++, names += *names == ' ') {
		size_t size = strcspn(names, " ");

		if (size == strlen(name) && strncmp(names, name, size) == 0)
			return number;
		names += size;
	}
	return -1;
}

static int read_user(const json_t *object, struct process *process, struct error *err)
{
	uint64_t uid = 0, gid = 0, umask = 022;
	char groups[MAX_GROUPS * 12] = "";
	json_t *user = NULL, *group;
	size_t i;

	if (member_object(object, "user", &user, err) < 0)
		return -1;
	if (member_count(user, "uid", UINT32_MAX - 1, &uid, err) < 0 ||
	    member_count(user, "gid", UINT32_MAX - 1, &gid, err) < 0 ||
	    member_count(user, "umask", 0777, &umask, err) < 0)
		return fail_within(err, "user.");
	json_t *more = member_find(user, "additionalGids");
	bool is_sound = !more || (json_is_array(more) && json_array_size(more) <= MAX_GROUPS);
	json_array_foreach (more, i, group) {
		is_sound &=
			json_is_integer(group) && (uint64_t)json_integer_value(group) < UINT32_MAX;
		text_append(groups, sizeof(groups), "%s%lld", i ? "," : "",
			    json_integer_value(group));
	}
	if (!is_sound)
		return fail(err, "user.additionalGids must be an array of up to %d ids",
			    MAX_GROUPS);
	snprintf(process->user, sizeof(process->user), "%lu:%lu", uid, gid);
	return texts_add(&process->attributes, err, "groups=%s", groups)
		       ?: texts_add(&process->attributes, err, "umask=%lu", umask);
}

static int read_rlimit(const json_t *rlimit, struct texts *attributes, struct error *err)
{
	uint64_t soft = 0, hard = 0;
	const char *type;

	if (member_needed_text(rlimit, "type", &type, err) < 0 ||
	    member_count(rlimit, "soft", INT64_MAX, &soft, err) < 0 ||
	    member_count(rlimit, "hard", INT64_MAX, &hard, err) < 0)
		return -1;
	int resource = find_number(resources, "RLIMIT_", type);
	if (resource < 0)
		return fail(err, "type, %.40s, is no limit of Linux's", type);
	if (soft > hard)
		return fail(err, "soft is above hard");
	return texts_add(attributes, err, "rlimit=%d,%lu,%lu", resource,
			 soft == INT64_MAX ? UINT64_MAX : soft,
			 hard == INT64_MAX ? UINT64_MAX : hard);
}

/* A process with no `capabilities` object gets no capabilities. */
static int read_capabilities(const json_t *object, struct texts *attributes, struct error *err)
{
	static const char *const names[] = { "bounding", "effective", "permitted", "inheritable",
					     "ambient" };
	uint64_t sets[ARRAY_LEN(names)] = { 0 };
	json_t *given = NULL;

	if (member_object(object, "capabilities", &given, err) < 0)
		return -1;
	FOR_EACH (name, names) {
		AUTO_FREE_TEXTS struct texts list = { 0 };

		if (member_texts(given, *name, &list, err) < 0)
			return fail_within(err, "capabilities.");
		FOR_EACH_TEXT (capability, list.items) {
			int number = find_number(capabilities, "CAP_", *capability);

			if (number < 0)
				return fail(err, "capabilities.%s has %.40s, which is unknown",
					    *name, *capability);
			sets[name - names] |= BIT(number);
		}
	}
	return texts_add(attributes, err, "capabilities=%#lx,%#lx,%#lx,%#lx,%#lx", sets[0], sets[1],
			 sets[2], sets[3], sets[4]);
}

static int read_attributes(const json_t *object, struct process *process, struct error *err)
{
	bool forbids_more = false;
	json_t *rlimits, *rlimit;
	size_t i;

	if (read_user(object, process, err) < 0 ||
	    member_objects(object, "rlimits", &rlimits, err) < 0 ||
	    read_capabilities(object, &process->attributes, err) < 0 ||
	    member_flag(object, "noNewPrivileges", &forbids_more, err) < 0)
		return -1;
	json_array_foreach (rlimits, i, rlimit)
		if (read_rlimit(rlimit, &process->attributes, err) < 0)
			return fail_within(err, "rlimits[%zu].", i);
	return forbids_more ? texts_add(&process->attributes, err, "no-new-privileges") : 0;
}

int process_read(const json_t *object, bool is_first, struct process *process, struct error *err)
{
	struct vmm_command *command = &process->command;
	json_t *size = NULL;

	*process =
		(struct process){ .command = { .size = sizeof(*command), .user = process->user } };
	if (member_texts(object, "args", &process->arguments, err) < 0 ||
	    member_texts(object, "env", &process->variables, err) < 0 ||
	    member_flag(object, "terminal", &process->has_terminal, err) < 0 ||
	    member_object(object, "consoleSize", &size, err) < 0)
		return -1;
	if (!process->arguments.count)
		return fail(err, "args must name a program");
	if (member_needed_text(object, "cwd", &command->directory, err) < 0 ||
	    command->directory[0] != '/')
		return fail(err, "cwd must be an absolute path");
	FOR_EACH_TEXT (variable, process->variables.items)
		if (**variable == '=' || !strchr(*variable, '='))
			return fail(err, "env[%td] is not NAME=VALUE",
				    variable - process->variables.items);
	if (member_count(size, "height", UINT16_MAX, &command->rows, err) < 0 ||
	    member_count(size, "width", UINT16_MAX, &command->columns, err) < 0)
		return fail_within(err, "consoleSize.");
	if (texts_add(&process->attributes, err, "namespace=%s", is_first ? "new" : "join") < 0 ||
	    read_attributes(object, process, err) < 0)
		return -1;
	command->arguments = process->arguments.items;
	command->environment = process->variables.items;
	command->attributes = process->attributes.items;
	return 0;
}
