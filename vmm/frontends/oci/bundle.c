#include "bundle.h"

#include <sys/stat.h>
#include <unistd.h>

#include "text_file.h"

#define MAX_JSON_BYTES (16 * MIB)
#define MOST "9223372036854775807"

/* jansson has no unsigned numbers, and one past its range only ever means "no limit". */
static void cap_numbers(char *text)
{
	for (bool is_quoted = false; *text; text++) {
		size_t size = is_quoted ? 0 : strspn(text, "0123456789");

		if (size > strlen(MOST) || (size == strlen(MOST) && strncmp(text, MOST, size) > 0))
			memcpy(memset(text, ' ', size), MOST, strlen(MOST));
		is_quoted ^= *text == '"';
		text += size ? size - 1 : *text == '\\' && text[1];
	}
}

json_t *bundle_read_json(const char *path, struct error *err)
{
	AUTO_FREE char *text = text_file_read(path, MAX_JSON_BYTES, err);
	json_error_t why;

	if (!text)
		return NULL;
	cap_numbers(text);
	json_t *object = json_loads(text, 0, &why);
	if (json_is_object(object))
		return object;
	if (object)
		error_set(err, 0, "%s is not a JSON object", path);
	else
		error_set(err, 0, "%s:%d: %s", path, why.line, why.text);
	json_decref(object);
	return NULL;
}

static int read_root(struct bundle *bundle, struct error *err)
{
	json_t *root = NULL;
	struct stat status;
	const char *path;

	if (member_object(bundle->spec, "root", &root, err) < 0)
		return -1;
	if (member_needed_text(root, "path", &path, err) < 0 ||
	    member_flag(root, "readonly", &bundle->is_read_only, err) < 0)
		return fail_within(err, "root.");
	if (!realpath(path, bundle->root) || stat(bundle->root, &status) < 0)
		return fail_errno(err, "root.path, %s, cannot be read", path);
	return S_ISDIR(status.st_mode) ? 0 : fail(err, "root.path, %s, is no directory", path);
}

/* Both -1 and 0 mean that there is no limit. */
static int read_limit(const json_t *resources, const char *group, const char *name, uint64_t *limit,
		      struct error *err)
{
	json_t *object = NULL;

	if (member_object(resources, group, &object, err) < 0)
		return fail_within(err, "linux.resources.");
	if (json_integer_value(json_object_get(object, name)) != -1 &&
	    member_count(object, name, INT64_MAX, limit, err) < 0)
		return fail_within(err, "linux.resources.%s.", group);
	return 0;
}

static int read_limits(const json_t *linux_, struct limits *limits, struct error *err)
{
	json_t *resources = NULL;

	if (member_object(linux_, "resources", &resources, err) < 0)
		return fail_within(err, "linux.");
	if (read_limit(resources, "memory", "limit", &limits->memory_bytes, err) < 0 ||
	    read_limit(resources, "pids", "limit", &limits->pids, err) < 0 ||
	    read_limit(resources, "cpu", "quota", &limits->quota_us, err) < 0 ||
	    read_limit(resources, "cpu", "period", &limits->period_us, err) < 0 ||
	    read_limit(resources, "cpu", "shares", &limits->shares, err) < 0)
		return -1;
	limits->period_us = limits->period_us ?: 100000;
	const json_t *cpu = json_object_get(resources, "cpu");
	return member_text(cpu, "cpus", &limits->cpus, err) < 0 ||
			       member_text(cpu, "mems", &limits->nodes, err) < 0
		       ? fail_within(err, "linux.resources.cpu.")
		       : 0;
}

static int refuse_devices(const json_t *linux_, struct error *err)
{
	static const char own[] =
		" /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty ";
	json_t *devices, *device;
	size_t i;

	if (member_objects(linux_, "devices", &devices, err) < 0)
		return -1;
	json_array_foreach (devices, i, device) {
		const char *path = json_string_value(json_object_get(device, "path")) ?: "";
		char spaced[32] = "";

		if (!text_append(spaced, sizeof(spaced), " %s ", path) || !strstr(own, spaced))
			return fail(err,
				    "devices[%zu] asks for the host's %s, and a guest can have no "
				    "device "
				    "of the host's; a privileged container asks for all",
				    i, path);
	}
	return member_find(linux_, "netDevices")
		       ? fail(err, "netDevices cannot be given to a guest")
		       : 0;
}

static const char *annotation(const struct bundle *bundle, const char *containerds,
			      const char *others)
{
	return json_string_value(json_object_get(bundle->annotations, containerds)
					 ?: json_object_get(bundle->annotations, others));
}

/* A container inherits the hostname and the sysctls of its pod's pause container. */
static int join_pod(struct bundle *bundle, const char *states, pid_t *pod_shim, struct error *err)
{
	const char *type = annotation(bundle, "io.kubernetes.cri.container-type",
				      "io.kubernetes.cri-o.ContainerType");
	const char *id =
		annotation(bundle, "io.kubernetes.cri.sandbox-id", "io.kubernetes.cri-o.SandboxID");
	static struct container pod;
	struct error ignored;

	bundle->is_pod = type && strcmp(type, "sandbox") == 0;
	if (bundle->is_pod || !id || state_open(&pod, states, id, &ignored) < 0 ||
	    state_expect(&pod, "created running", &ignored) < 0)
		return 0;
	bundle->pod = id;
	bundle->hostname = bundle->hostname ?: state_text(&pod, "hostname");
	*pod_shim = (pid_t)json_integer_value(json_object_get(pod.state, "pid"));
	return member_texts(pod.state, "sysctls", &bundle->sysctls, err);
}

static int read_spec(struct bundle *bundle, const char *states, struct error *err)
{
	AUTO_FREE_TEXTS struct texts checked = { 0 };
	json_t *spec = bundle->spec, *linux_ = NULL, *process = NULL;
	const char *version;
	pid_t pod_shim = 0;

	if (member_needed_text(spec, "ociVersion", &version, err) < 0 ||
	    member_pairs(spec, "annotations", &checked, err) < 0 ||
	    member_object(spec, "annotations", &bundle->annotations, err) < 0 ||
	    member_text(spec, "hostname", &bundle->hostname, err) < 0 ||
	    member_object(spec, "process", &process, err) < 0 ||
	    member_object(spec, "linux", &linux_, err) < 0)
		return -1;
	if (!text_after(version, "1."))
		return fail(err, "ociVersion is %.40s, and only 1.x is known", version);
	if (bundle->hostname && strlen(bundle->hostname) > HOST_NAME_MAX)
		return fail(err, "hostname is longer than %d bytes", HOST_NAME_MAX);
	if (bundle->hostname && !bundle->hostname[0])
		bundle->hostname = NULL;
	if (read_root(bundle, err) < 0 || join_pod(bundle, states, &pod_shim, err) < 0)
		return -1;
	if (process_read(process, true, &bundle->process, err) < 0)
		return fail_within(err, "process.");
	if (member_text(linux_, "cgroupsPath", &bundle->cgroup, err) < 0 ||
	    member_pairs(linux_, "sysctl", &bundle->sysctls, err) < 0 ||
	    refuse_devices(linux_, err) < 0 || namespaces_read(bundle, pod_shim, err) < 0)
		return fail_within(err, "linux.");
	return read_limits(linux_, &bundle->limits, err) ?: hooks_check(spec, err)
		       ?: bundle->is_pod ? 0 : mounts_read(bundle, err);
}

int bundle_read(struct bundle *bundle, const char *states, struct error *err)
{
	if (!getcwd(bundle->path, sizeof(bundle->path)))
		return fail_errno(err, "cannot find the bundle");
	if (!(bundle->spec = bundle_read_json(STATE_SPEC, err)))
		return fail_within(err, "in %s, ", bundle->path);
	return read_spec(bundle, states, err) < 0 ? fail_within(err, STATE_SPEC ": ") : 0;
}
