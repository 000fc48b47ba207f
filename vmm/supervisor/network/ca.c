#include "ca.h"

#include <sys/mman.h>

#include "clock.h"
#include "fd.h"
#include "gateway_events.h"
#include "vmm.h"

#define TIMEOUT_MS 60000
#define MAX_PEM_BYTES (4 * KIB)

void authority_init(struct authority *authority)
{
	authority->file = -1;
}

void authority_cancel(struct authority *authority)
{
	jail_end(&authority->maker);
	fd_close(&authority->file);
}

static int start_maker(struct authority *authority, bool strict, struct error *err)
{
	authority->deadline_ns = clock_after_ms(TIMEOUT_MS);
	authority->file = memfd_create("authority", MFD_CLOEXEC);
	if (authority->file < 0)
		return fail_errno(err, "cannot make a file in memory");
	return gateway_start_proxy(&authority->maker, strict, authority->file, err);
}

int authority_take(struct authority *authority, bool strict, char **pem, struct error *err)
{
	*pem = authority->pem;
	authority->pem = NULL;
	if (*pem)
		return 1;
	if (authority_is_being_made(authority) ||
	    (!authority->failure.text[0] &&
	     start_maker(authority, strict, &authority->failure) == 0))
		return 0;
	authority_cancel(authority);
	*err = authority->failure;
	authority->failure.text[0] = '\0';
	err->code = VMM_ERROR_HOST;
	return fail_within(err, "cannot make the sandbox's certificate authority: ");
}

void authority_watch(struct authority *authority, struct pollset *set)
{
	if (!authority_is_being_made(authority))
		return;
	jail_poll(&authority->maker, set);
	pollset_add_deadline(set, authority->deadline_ns);
}

/* The maker exits when it has written the file. */
void authority_pump(struct authority *authority)
{
	struct jail *maker = &authority->maker;
	struct proxy_event ignored;
	struct error why;
	size_t size = 0;

	if (!authority_is_being_made(authority))
		return;
	enum jail_event event = gateway_read_proxy(maker, &ignored, &why);
	if (event == JAIL_REFUSED)
		jail_log_refusal(maker, &why);
	if (event >= 0 && clock_now_ns() < authority->deadline_ns)
		return;
	if (event >= 0)
		error_set(&why, 0, GATEWAY_PROXY " does not answer");
	char *pem =
		event == JAIL_EXITED ? fd_read_all(authority->file, MAX_PEM_BYTES, &size) : NULL;
	authority_cancel(authority);
	if (pem && size) {
		authority->pem = pem;
		return;
	}
	free(pem);
	authority->failure = why;
}
