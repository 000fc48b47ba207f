#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "guest.h"
#include "tree.h"

#define MAX_CPUS 32
#define MAX_PIDS 4194304
#define ARRANGEMENT_TIMEOUT_MS 600000

/* A pod runs one guest at a time. Both locks are held until the shim exits. */
static int claim_pod(const struct guest *guest, struct error *err)
{
	const char *pod = guest->bundle->pod;
	int directory = pod ? tree_open(guest->container->root, pod) : -1;

	if ((directory < 0 || flock(directory, LOCK_EX | LOCK_NB) == 0) && redirect_claim() >= 0)
		return 0;
	return fail(err, "the pod has a container already, and vmm-oci runs one at a time in each: "
			 "a sidecar needs a pod of its own");
}

static int run_hooks(const struct guest *guest, const char *kind, struct error *err)
{
	return hooks_run(guest->bundle->spec, kind, state_describe(guest->container, NULL), NULL,
			 err);
}

/* These hooks run in the runtime's network namespace, and find the container's through our pid. */
static int run_runtime_hooks(const struct guest *guest, int outside, struct error *err)
{
	const json_t *hooks = json_object_get(guest->bundle->spec, "hooks");
	AUTO_CLOSE int result = fd_holding("", 0);

	if (!member_find(hooks, "prestart") && !member_find(hooks, "createRuntime"))
		return 0;
	pid_t pid = result < 0 ? -1 : fork();
	if (pid == 0) {
		if (setns(outside, CLONE_NEWNET) < 0)
			error_set(err, errno, "cannot run the hooks in the runtime's network");
		else if (run_hooks(guest, "prestart", err) == 0 &&
			 run_hooks(guest, "createRuntime", err) == 0)
			err->text[0] = '\0';
		_exit(fd_write_all(result, err, sizeof(*err)) < 0);
	}
	if (pid < 0 || waitpid(pid, NULL, 0) < 0 ||
	    fd_read_at(result, err, sizeof(*err), 0) != sizeof(*err))
		return fail_errno(err, "cannot run the hooks");
	return err->text[0] ? -1 : 0;
}

static void size_machine(const struct limits *limits, struct vmm_config *config)
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	uint64_t most = MIN((uint64_t)CPU_COUNT(&allowed), MAX_CPUS);
	if (limits->quota_us)
		config->cpus = MIN((limits->quota_us - 1) / limits->period_us + 1, most);
	else if (limits->cpus && limits->cpus[0])
		config->cpus = most;
	if (limits->memory_bytes)
		config->memory_bytes =
			MAX(align_down(limits->memory_bytes, MIB), LEAST_MEMORY_BYTES);
}

struct search {
	const char *name;
	uint64_t memory_bytes;
	bool is_warm;
};

static void match(void *context, const struct vmm_snapshot_info *snapshot)
{
	struct search *search = context;

	if (strcmp(snapshot->name, search->name) == 0)
		*search = (struct search){ search->name, snapshot->memory_bytes,
					   !snapshot->disk_only };
}

static int choose_snapshot(const struct guest *guest, struct vmm_config *config, struct error *err)
{
	struct search search = { .name = guest->operator_config.snapshot };
	uint64_t limit = guest->bundle->limits.memory_bytes;

	frontend_choose_snapshot(config, search.name);
	if (LIBVMM(err, vmm_snapshot_list, match, &search) < 0)
		return -1;
	if (!search.is_warm)
		size_machine(&guest->bundle->limits, config);
	else if (limit && search.memory_bytes > limit)
		return fail(err,
			    "the snapshot %s has %luM of memory, and linux.resources.memory.limit "
			    "is %luM",
			    search.name, search.memory_bytes / MIB, limit / MIB);
	return 0;
}

/* Makes the gateway use the pod's name server, since the pod may not reach the host's. */
static int take_resolver(const char *file, struct error *err)
{
	return file && (unshare(CLONE_NEWNS) < 0 ||
			mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
			mount(file, RESOLVER, NULL, MS_BIND, NULL) < 0)
		       ? fail_errno(err, "cannot give the gateway the pod's " RESOLVER)
		       : 0;
}

static int choose_network(struct guest *guest, int outside, struct nic *nic,
			  struct vmm_config *config, struct error *err)
{
	const struct operator_config *operator_config = &guest->operator_config;
	const struct bundle *bundle = guest->bundle;
	int has_nic = nic_find(nic, err);

	if (has_nic < 0 || (!has_nic && !operator_config->chose_egress))
		return has_nic;
	if (!operator_config->allow) {
		config->tap = GUEST_TAP;
		return redirect_begin(guest->container, bundle->network, nic, err);
	}
	config->allow = operator_config->allow;
	config->deny = operator_config->deny;
	config->secrets = operator_config->secrets;
	config->ceiling = operator_config->ceiling;
	if (has_nic || bundle->pod)
		return take_resolver(bundle->resolver, err);
	return setns(outside, CLONE_NEWNET) < 0
		       ? fail_errno(err, "cannot return to the host's network")
		       : 0;
}

static int arrange(const struct guest *guest, const struct vmm_config *config,
		   const struct nic *nic, struct error *err)
{
	const struct bundle *bundle = guest->bundle;
	AUTO_FREE const struct vmm_mount **mounts = calloc(bundle->mount_count + 1, sizeof(void *));
	struct vmm_arrangement arrangement = {
		sizeof(arrangement),   bundle->hostname,
		bundle->sysctls.items, mounts,
		bundle->is_read_only,  .timeout_ms = ARRANGEMENT_TIMEOUT_MS
	};

	if (!mounts)
		return fail(err, "out of memory");
	for (size_t i = 0, count = 0; i < bundle->mount_count; i++)
		if (!config->allow || strcmp(bundle->mounts[i].path, RESOLVER) != 0)
			mounts[count++] = &bundle->mounts[i];
	if (config->tap) {
		arrangement.mac = nic->mac;
		arrangement.address = nic->address;
		arrangement.mtu = nic->mtu;
		arrangement.routes = nic->routes.items;
		arrangement.neighbours = nic->neighbours.items;
	}
	return LIBVMM(err, vmm_arrange, guest->sandbox, &arrangement);
}

static int boot(struct guest *guest, struct vmm_config *config, struct error *err)
{
	const struct vmm_command defaults = { sizeof(defaults),
					      .directory =
						      guest->bundle->process.command.directory };
	AUTO_FREE_TEXTS struct texts labels = { 0 };
	char name[64] = "", evidence[PATH_MAX];
	int tether;

	text_append(name, sizeof(name), "oci-%.*s-",
		    (int)MIN(strcspn(guest->container->id, "+."), 12), guest->container->id);
	frontend_append_random(name, sizeof(name), 6);
	snprintf(evidence, sizeof(evidence), "%s/%s", guest->operator_config.evidence ?: "", name);
	if (texts_add(&labels, err, "vmm.oci=%s", guest->container->id) < 0 ||
	    state_update(guest->container, json_pack("{ss}", "sandbox", name), err) < 0)
		return -1;
	config->name = name;
	config->labels = labels.items;
	config->pids = MIN(guest->bundle->limits.pids, MAX_PIDS);
	/* A paused guest answers nothing, and the manager has deadlines of its own. */
	config->agent_timeout_ms = VMM_UNLIMITED;
	if (LIBVMM(err, vmm_create, config, &defaults, &guest->sandbox) < 0 ||
	    LIBVMM(err, vmm_tether, guest->sandbox, &tether) < 0)
		return -1;
	return guest->operator_config.evidence
		       ? state_update(guest->container, json_pack("{ss}", "evidence", evidence),
				      err)
		       : 0;
}

int guest_make(struct guest *guest, struct error *err)
{
	AUTO_CLOSE int outside = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	const struct bundle *bundle = guest->bundle;
	struct vmm_config config = guest->operator_config.machine;
	char image[ROOT_NAME_BYTES];
	static struct nic nic;

	if (namespaces_enter(bundle, err) < 0 || (!bundle->is_pod && claim_pod(guest, err) < 0) ||
	    run_runtime_hooks(guest, outside, err) < 0 ||
	    run_hooks(guest, "createContainer", err) < 0)
		return -1;
	/* An import, like a pull, is no part of the container, and is not held to its limits. */
	if ((!bundle->is_pod && !guest->operator_config.snapshot &&
	     root_provide(guest->container, bundle->root, config.jail, image, err) < 0) ||
	    cgroup_join(guest->container, bundle, guest->args->systemd_cgroup, err) < 0)
		return -1;
	if (bundle->is_pod)
		return 0;
	config.image = image;
	size_machine(&bundle->limits, &config);
	if ((guest->operator_config.snapshot && choose_snapshot(guest, &config, err) < 0) ||
	    choose_network(guest, outside, &nic, &config, err) < 0 || boot(guest, &config, err) < 0)
		return -1;
	return arrange(guest, &config, &nic, err);
}
