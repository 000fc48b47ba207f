#include "doctor.h"

#include <dirent.h>
#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>

#include "clock.h"
#include "fd.h"
#include "helper.h"
#include "host.h"
#include "monitor.h"
#include "report.h"
#include "text.h"

#define OLDEST_HOST "6.1"
#define VULNERABILITIES "/sys/devices/system/cpu/vulnerabilities"
#define PROBE_MS 30000

PRINTF_LIKE(3)
static void find(const char *subject, enum vmm_verdict verdict, const char *format, ...)
{
	struct report finding = { .kind = REPORT_FINDING, .value = verdict };
	va_list arguments;

	text_append(finding.text, sizeof(finding.text), "%s\t", subject);
	va_start(arguments, format);
	text_append_safely(finding.text, sizeof(finding.text), format, arguments);
	va_end(arguments);
	report_send(HELPER_CLIENT_FD, &finding, -1);
}

static void examine_kvm(void)
{
	struct error err;
	AUTO_CLOSE int kvm = host_open_kvm(&err);
	struct utsname host;

	if (kvm < 0)
		find("kvm", VMM_VERDICT_FAILURE, "%s", err.text);
	else
		find("kvm", VMM_VERDICT_OK,
		     "/dev/kvm opens, and the CPU has hardware virtualization");
	uname(&host);
	if (strverscmp(host.release, OLDEST_HOST) < 0)
		find("host-kernel", VMM_VERDICT_WARNING,
		     "%s is older than " OLDEST_HOST "; upgrade it", host.release);
	else
		find("host-kernel", VMM_VERDICT_OK, "%s", host.release);
}

static void examine_installation(void)
{
	struct error err;
	struct kernel_image image;
	AUTO_CLOSE int agent = host_open_installed("the agent", HOST_AGENT, &err);

	find("agent", agent < 0 ? VMM_VERDICT_FAILURE : VMM_VERDICT_OK, "%s",
	     agent < 0 ? err.text : "installed");
	AUTO_CLOSE int kernel = host_open_default_kernel(&err);
	if (kernel < 0)
		find("guest-kernel", VMM_VERDICT_WARNING,
		     "%s; tools/run builds it, or give --kernel", err.text);
	else if (kernel_image_inspect(kernel, &image, &err) < 0)
		find("guest-kernel", VMM_VERDICT_WARNING, "the default kernel %s", err.text);
	else
		find("guest-kernel", VMM_VERDICT_OK, "installed");
}

/* The real monitor enters its real jail, and says what it got. */
static int probe(struct monitor_event *event, struct error *err)
{
	static struct monitor monitor;
	static struct monitor_config config = { .probe = true };
	static struct pollset set;
	struct error how;

	FOR_EACH (fd, config.fds)
		*fd = -1;
	monitor_init(&monitor);
	int result = monitor_spawn(&monitor, err);
	if (result == 0)
		result = monitor_configure(&monitor, &config, err);
	if (result == 0) {
		pollset_clear(&set);
		monitor_watch(&monitor, &set);
		pollset_add_deadline(&set, clock_after_ms(PROBE_MS));
		pollset_wait(&set);
		result = monitor_receive(&monitor, event, err);
	}
	monitor_end(&monitor, &how);
	if (result == 0)
		return fail(err, "%s", how.text);
	return result > 0 && event->kind != MONITOR_READY ? fail(err, "%s", event->text) : result;
}

static void examine_jail(void)
{
	struct monitor_event ready;
	struct error err;
	char layers[256];

	if (probe(&ready, &err) < 0) {
		find("jail", VMM_VERDICT_FAILURE, "%s", err.text);
		return;
	}
	jail_layers missing = JAIL_ALL_LAYERS & ~ready.ready.layers;
	jail_describe(missing ? missing : JAIL_ALL_LAYERS, layers, sizeof(layers));
	if (missing)
		find("jail", VMM_VERDICT_WARNING,
		     "lacks its %s; allow unprivileged user namespaces, "
		     "and have landlock in the host's lsm= list",
		     layers);
	else
		find("jail", VMM_VERDICT_OK, "seccomp, no capabilities, %s", layers);
	if (ready.text[0])
		find("io_uring", VMM_VERDICT_WARNING,
		     "%s; I/O will be slower. See the sysctl "
		     "kernel.io_uring_disabled, or the container's seccomp profile",
		     ready.text);
	else
		find("io_uring", VMM_VERDICT_OK, "available, with restrictions");
}

/* A kernel that lacks the file lacks the feature. */
static void examine_sharing(const char *subject, const char *path, const char *risk)
{
	char value[8];

	file_read_text(path, value, sizeof(value));
	find(subject, value[0] == '1' ? VMM_VERDICT_WARNING : VMM_VERDICT_OK, "%s",
	     value[0] == '1' ? risk : "off");
}

static void examine_mitigations(void)
{
	char open[512] = "", state[256], path[PATH_MAX];
	AUTO_FREE struct dirent **files = NULL;
	int count = scandir(VULNERABILITIES, &files, NULL, alphasort);

	if (count < 0) {
		find("mitigations", VMM_VERDICT_WARNING, "this kernel does not say which it has");
		return;
	}
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *file = files[i];

		snprintf(path, sizeof(path), VULNERABILITIES "/%s", file->d_name);
		if (file_read_text(path, state, sizeof(state)) >= 0 &&
		    strcasestr(state, "vulnerable"))
			text_append(open, sizeof(open), "%s%s", open[0] ? ", " : "", file->d_name);
	}
	if (open[0])
		find("mitigations", VMM_VERDICT_WARNING,
		     "the CPU is open to %s; "
		     "update its microcode and the kernel, and do not boot with mitigations=off",
		     open);
	else
		find("mitigations", VMM_VERDICT_OK,
		     "the kernel knows of no open CPU vulnerability");
}

void doctor_examine(void)
{
	examine_kvm();
	examine_installation();
	examine_jail();
	examine_sharing(
		"smt", "/sys/devices/system/cpu/smt/active",
		"on, so a guest can observe what shares its core; boot the host with nosmt");
	examine_sharing("ksm", "/sys/kernel/mm/ksm/run",
			"on, and merged pages tell one guest about another; write 2 to "
			"/sys/kernel/mm/ksm/run");
	examine_mitigations();
}
