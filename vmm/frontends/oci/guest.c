#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "keeper.h"
#include "tree.h"

#define MAX_CPUS 32
#define MAX_PIDS 4194304
#define ARRANGEMENT_TIMEOUT_MS 600000

static int refuse_second(struct error *err)
{
	return fail(err, "the pod has a container already, and vmm-oci runs one at a time in each: "
			 "a sidecar needs a pod of its own");
}

/* Both locks last for as long as the keeper does. */
static int claim_pod(const struct keeper *keeper, struct error *err)
{
	const char *pod = keeper->bundle->pod;
	int directory = pod ? tree_open(keeper->container->root, pod) : -1;

	return (directory >= 0 && flock(directory, LOCK_EX | LOCK_NB) < 0) || redirect_claim() < 0
		       ? refuse_second(err)
		       : 0;
}

static int run_hooks(const struct keeper *keeper, const char *kind, struct error *err)
{
	return hooks_run(keeper->bundle->spec, kind, state_describe(keeper->container, NULL), NULL,
			 err);
}

/* The runtime's hooks run in its own namespace, and find the container's by our process. */
static int run_runtime_hooks(const struct keeper *keeper, int outside, struct error *err)
{
	const json_t *hooks = json_object_get(keeper->bundle->spec, "hooks");
	AUTO_CLOSE int result = fd_holding("", 0);

	if (!member_find(hooks, "prestart") && !member_find(hooks, "createRuntime"))
		return 0;
	pid_t pid = result < 0 ? -1 : fork();
	if (pid == 0) {
		if (setns(outside, CLONE_NEWNET) == 0 && run_hooks(keeper, "prestart", err) == 0 &&
		    run_hooks(keeper, "createRuntime", err) == 0)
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

static int choose_snapshot(const struct keeper *keeper, struct vmm_config *config,
			   struct error *err)
{
	struct search search = { .name = keeper->choices.snapshot };
	uint64_t limit = keeper->bundle->limits.memory_bytes;

	frontend_choose_snapshot(config, search.name);
	if (LIBVMM(err, vmm_snapshot_list, match, &search) < 0)
		return -1;
	if (!search.is_warm)
		size_machine(&keeper->bundle->limits, config);
	else if (limit && search.memory_bytes > limit)
		return fail(err,
			    "the snapshot %s has %luM of memory, and linux.resources.memory.limit "
			    "is %luM",
			    search.name, search.memory_bytes / MIB, limit / MIB);
	return 0;
}

/* The gateway then asks the pod's name server, since the host's may not be reached from there. */
static int take_resolver(const char *file, struct error *err)
{
	return file && (unshare(CLONE_NEWNS) < 0 ||
			mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
			mount(file, RESOLVER, NULL, MS_BIND, NULL) < 0)
		       ? fail_errno(err, "cannot give the gateway the pod's " RESOLVER)
		       : 0;
}

static int choose_network(struct keeper *keeper, int outside, struct card *card,
			  struct vmm_config *config, struct error *err)
{
	const struct choices *choices = &keeper->choices;
	const struct bundle *bundle = keeper->bundle;
	int has_card = card_find(card, err);

	if (has_card < 0 || (!has_card && !choices->chose_egress))
		return has_card;
	if (!choices->allow) {
		config->tap = CARD_TAP;
		return redirect_begin(keeper->container, bundle->network, card, err);
	}
	config->allow = choices->allow;
	config->deny = choices->deny;
	config->secrets = choices->secrets;
	config->ceiling = choices->ceiling;
	if (has_card || bundle->pod)
		return take_resolver(bundle->resolver, err);
	return setns(outside, CLONE_NEWNET) < 0
		       ? fail_errno(err, "cannot return to the host's network")
		       : 0;
}

static int arrange(const struct keeper *keeper, const struct vmm_config *config,
		   const struct card *card, struct error *err)
{
	const struct bundle *bundle = keeper->bundle;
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
		arrangement.mac = card->mac;
		arrangement.address = card->address;
		arrangement.mtu = card->mtu;
		arrangement.routes = card->routes.items;
		arrangement.neighbours = card->neighbours.items;
	}
	return LIBVMM(err, vmm_arrange, keeper->sandbox, &arrangement);
}

static int boot(struct keeper *keeper, struct vmm_config *config, struct error *err)
{
	const struct vmm_command defaults = { sizeof(defaults),
					      .directory =
						      keeper->bundle->process.command.directory };
	AUTO_FREE_TEXTS struct texts labels = { 0 };
	char name[64] = "", evidence[PATH_MAX];
	int tether;

	text_append(name, sizeof(name), "oci-%.*s-",
		    (int)MIN(strcspn(keeper->container->id, "+."), 12), keeper->container->id);
	frontend_append_random(name, sizeof(name), 6);
	snprintf(evidence, sizeof(evidence), "%s/%s", keeper->choices.evidence ?: "", name);
	if (texts_add(&labels, err, "vmm.oci=%s", keeper->container->id) < 0 ||
	    state_update(keeper->container, json_pack("{ss}", "sandbox", name), err) < 0)
		return -1;
	config->name = name;
	config->labels = labels.items;
	config->pids = MIN(keeper->bundle->limits.pids, MAX_PIDS);
	/* A paused guest answers nothing, and the manager has deadlines of its own. */
	config->agent_timeout_ms = VMM_UNLIMITED;
	if (LIBVMM(err, vmm_create, config, &defaults, &keeper->sandbox) < 0 ||
	    LIBVMM(err, vmm_tether, keeper->sandbox, &tether) < 0)
		return -1;
	return keeper->choices.evidence ? state_update(keeper->container,
						       json_pack("{ss}", "evidence", evidence), err)
					: 0;
}

int guest_make(struct keeper *keeper, struct error *err)
{
	AUTO_CLOSE int outside = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	const struct bundle *bundle = keeper->bundle;
	struct vmm_config config = keeper->choices.machine;
	char image[ROOT_NAME_BYTES];
	static struct card card;

	if (namespaces_enter(bundle, err) < 0 || (!bundle->is_pod && claim_pod(keeper, err) < 0) ||
	    run_runtime_hooks(keeper, outside, err) < 0 ||
	    run_hooks(keeper, "createContainer", err) < 0)
		return -1;
	/* An import, like a pull, is no part of the container, and is not held to its limits. */
	if ((!bundle->is_pod && !keeper->choices.snapshot &&
	     root_provide(keeper->container, bundle->root, config.jail, image, err) < 0) ||
	    cgroup_join(keeper->container, bundle, keeper->words->systemd_cgroup, err) < 0)
		return -1;
	if (bundle->is_pod)
		return 0;
	config.image = image;
	size_machine(&bundle->limits, &config);
	if ((keeper->choices.snapshot && choose_snapshot(keeper, &config, err) < 0) ||
	    choose_network(keeper, outside, &card, &config, err) < 0 ||
	    boot(keeper, &config, err) < 0)
		return -1;
	return arrange(keeper, &config, &card, err);
}
