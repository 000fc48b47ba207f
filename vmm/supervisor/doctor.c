/* The doctor's checks that need no guest: KVM, our files, the jail, TLS and side channels. */
#include "doctor.h"

#include <dirent.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ca.h"
#include "clock.h"
#include "fd.h"
#include "gateway_events.h"
#include "helper.h"
#include "host.h"
#include "monitor.h"
#include "reply.h"
#include "text.h"

#define OLDEST_HOST "6.1"
#define VULNERABILITIES "/sys/devices/system/cpu/vulnerabilities"
#define PROBE_MS 30000

static bool examine_kvm(void)
{
	struct error err;
	AUTO_CLOSE int kvm = host_open_kvm(&err);
	struct utsname host;

	if (kvm < 0)
		reply_finding("kvm", VMM_VERDICT_FAILURE, "%s", err.text);
	else
		reply_finding("kvm", VMM_VERDICT_OK,
			      "/dev/kvm opens, and the CPU has hardware virtualization");
	uname(&host);
	if (strverscmp(host.release, OLDEST_HOST) < 0)
		reply_finding("host-kernel", VMM_VERDICT_WARNING,
			      "%s is older than " OLDEST_HOST "; upgrade it", host.release);
	else
		reply_finding("host-kernel", VMM_VERDICT_OK, "%s", host.release);
	return kvm >= 0;
}

static bool examine_installation(void)
{
	struct error err;
	struct kernel_image image;
	AUTO_CLOSE int agent = host_open_installed("the agent", HOST_AGENT, &err);

	reply_finding("agent", agent < 0 ? VMM_VERDICT_FAILURE : VMM_VERDICT_OK, "%s",
		      agent < 0 ? err.text : "installed");
	AUTO_CLOSE int kernel = host_open_default_kernel(&err);
	bool has_kernel = kernel >= 0 && kernel_image_inspect(kernel, &image, &err) == 0;
	if (has_kernel)
		reply_finding("guest-kernel", VMM_VERDICT_OK, "installed");
	else if (kernel < 0)
		reply_finding("guest-kernel", VMM_VERDICT_WARNING,
			      "%s; tools/run builds it, or give `--kernel`", err.text);
	else
		reply_finding("guest-kernel", VMM_VERDICT_WARNING, "the default kernel %s",
			      err.text);
	return agent >= 0 && has_kernel;
}

/* Starts a real monitor with no machine, to learn which layers its jail gets on this host. */
static int probe(struct monitor *monitor, struct monitor_event *ready, struct error *err)
{
	static struct monitor_config config = { .probe = true };
	static struct pollset set;
	uint64_t deadline_ns = clock_after_ms(PROBE_MS);
	enum jail_event event = JAIL_NOTHING;

	FOR_EACH (fd, config.fds)
		*fd = -1;
	if (monitor_spawn(monitor, err) < 0 || monitor_configure(monitor, &config, err) < 0)
		return -1;
	while (event >= 0 && event != JAIL_MESSAGE) {
		pollset_clear(&set);
		jail_poll(&monitor->jail, &set);
		pollset_add_deadline(&set, deadline_ns);
		pollset_wait(&set);
		event = clock_now_ns() < deadline_ns ? monitor_receive(monitor, ready, err)
						     : monitor_end(monitor, err);
	}
	return event < 0 ? -1 : 0;
}

static void examine_jail(void)
{
	struct monitor monitor = { 0 };
	struct monitor_event ready;
	struct error err;
	char layers[256], advice[JAIL_WARNING_BYTES];

	int result = probe(&monitor, &ready, &err);
	jail_end(&monitor.jail);
	if (result < 0) {
		reply_finding("jail", VMM_VERDICT_FAILURE, "%s", err.text);
		return;
	}
	jail_layers missing = JAIL_ALL_LAYERS & ~monitor.jail.layers;
	jail_describe(missing ? missing : JAIL_ALL_LAYERS, layers, sizeof(layers));
	if (jail_format_apparmor_advice(monitor.jail.layers, advice))
		reply_finding("jail", VMM_VERDICT_WARNING, "%s", advice);
	else if (missing)
		reply_finding("jail", VMM_VERDICT_WARNING,
			      "lacks its %s; allow unprivileged user namespaces, "
			      "and have landlock in the host's lsm= list",
			      layers);
	else
		reply_finding("jail", VMM_VERDICT_OK, "seccomp, no capabilities, %s", layers);
	if (ready.text[0])
		reply_finding("io_uring", VMM_VERDICT_WARNING,
			      "%s; I/O will be slower. See the sysctl "
			      "kernel.io_uring_disabled, or the container's seccomp profile",
			      ready.text);
	else
		reply_finding("io_uring", VMM_VERDICT_OK, "available, with restrictions");
}

#define TLS_HANDSHAKE 22

/* A record with a ClientHello that offers nothing; RFC 8446, sections 5.1 and 4.1.2. */
static const uint8_t hello[5 + 4 + 38] = { TLS_HANDSHAKE, 3, 1, 0, 4 + 38, 1, 0, 0, 38, 3, 3 };

/* The proxy answers a guest's hello with a longer one to the server, which takes a TLS context. */
static int await_hello(struct jail *proxy, int server, struct error *err)
{
	static struct pollset set;
	uint64_t deadline_ns = clock_after_ms(PROBE_MS);
	struct proxy_event report;
	uint8_t heard[sizeof(hello) + 1];

	for (bool has_bytes; clock_now_ns() < deadline_ns;) {
		pollset_clear(&set);
		jail_poll(proxy, &set);
		pollset_add(&set, server, POLLIN, &has_bytes);
		pollset_add_deadline(&set, deadline_ns);
		pollset_wait(&set);
		enum jail_event event = gateway_read_proxy(proxy, &report, err);
		if (event < 0)
			return -1;
		if (event == JAIL_MESSAGE && report.kind == PROXY_ENDED)
			return fail(err, "the proxy cannot begin TLS: %s", report.ended.reason);
		if (has_bytes && read(server, heard, sizeof(heard)) == sizeof(heard) &&
		    heard[0] == TLS_HANDSHAKE)
			return 0;
	}
	return fail(err, "the proxy does not begin TLS");
}

/* Returns PEM, to be freed, or NULL. */
static char *make_authority(struct error *err)
{
	static struct pollset set;
	struct authority authority = { 0 };
	char *pem;

	authority_init(&authority);
	while (authority_take(&authority, false, &pem, err) == 0) {
		pollset_clear(&set);
		authority_watch(&authority, &set);
		pollset_wait(&set);
		authority_pump(&authority);
	}
	return pem;
}

/* We are both the guest and a secret's host, at the ends of two Unix sockets. */
static int try_tls(struct jail *proxy, struct error *err)
{
	const struct proxy_command carry = { PROXY_CARRY, .carry = { .port = 443,
								     .protocol = IPPROTO_TCP,
								     .check = CHECK_NOT_DENIED,
								     .secrets = 1,
								     .host = "doctor.invalid" } };
	AUTO_FREE char *authority = make_authority(err);
	int inner[2], outer[2];

	if (!authority || gateway_start_proxy(proxy, false, -1, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, inner) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, outer) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int guest = inner[0], server = outer[0];
	jail_send(proxy, &carry, sizeof(carry), (int[]){ inner[1], outer[1] }, 2);
	fd_write_all(guest, hello, sizeof(hello));
	return await_hello(proxy, server, err);
}

static void examine_tls(void)
{
	struct jail proxy = { 0 };
	struct error err;

	if (try_tls(&proxy, &err) < 0)
		reply_finding("tls", VMM_VERDICT_FAILURE, "%s", err.text);
	else
		reply_finding("tls", VMM_VERDICT_OK,
			      "the proxy has made an authority and begun a handshake");
	jail_end(&proxy);
}

/* A kernel that lacks the file lacks the feature. */
static void examine_sharing(const char *subject, const char *path, const char *risk)
{
	char value[8];

	file_read_text(path, value, sizeof(value));
	reply_finding(subject, value[0] == '1' ? VMM_VERDICT_WARNING : VMM_VERDICT_OK, "%s",
		      value[0] == '1' ? risk : "off");
}

static void examine_mitigations(void)
{
	char unmitigated[512] = "", state[256], path[PATH_MAX];
	AUTO_FREE struct dirent **files = NULL;
	int count = scandir(VULNERABILITIES, &files, NULL, alphasort);

	if (count < 0) {
		reply_finding("mitigations", VMM_VERDICT_WARNING,
			      "this kernel does not say which it has");
		return;
	}
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *file = files[i];

		snprintf(path, sizeof(path), VULNERABILITIES "/%s", file->d_name);
		if (file_read_text(path, state, sizeof(state)) >= 0 &&
		    strcasestr(state, "vulnerable"))
			text_append(unmitigated, sizeof(unmitigated), "%s%s",
				    unmitigated[0] ? ", " : "", file->d_name);
	}
	if (unmitigated[0])
		reply_finding(
			"mitigations", VMM_VERDICT_WARNING,
			"the CPU is open to %s; "
			"update its microcode and the kernel, and do not boot with mitigations=off",
			unmitigated);
	else
		reply_finding("mitigations", VMM_VERDICT_OK,
			      "the kernel knows of no open CPU vulnerability");
}

bool doctor_examine(void)
{
	bool has_kvm = examine_kvm(), is_installed = examine_installation();

	examine_jail();
	examine_tls();
	examine_sharing(
		"smt", "/sys/devices/system/cpu/smt/active",
		"on, so a guest can observe what shares its core; boot the host with nosmt");
	examine_sharing("ksm", "/sys/kernel/mm/ksm/run",
			"on, and merged pages tell one guest about another; write 2 to "
			"/sys/kernel/mm/ksm/run");
	examine_mitigations();
	return has_kvm && is_installed;
}
