#include <fcntl.h>
#include <string.h>

#include "disks.h"
#include "fd.h"
#include "sandbox.h"

static void order(struct guest *guest, enum monitor_order_kind kind, unsigned kept, int fd)
{
	monitor_order(&guest->monitor, (struct monitor_order){ kind, .kept = kept }, fd);
}

/* One save of the record makes the change, so a crash leaves the old stack or the new. */
static int record_stack(struct sandbox *sandbox, const char *top, const struct chain *frozen,
			struct error *err)
{
	char old_top[sizeof(sandbox->top)], old_frozen[sizeof(sandbox->frozen)];

	memcpy(old_top, sandbox->top, sizeof(old_top));
	memcpy(old_frozen, sandbox->frozen, sizeof(old_frozen));
	memcpy(sandbox->top, top, sizeof(sandbox->top));
	chain_format(frozen, sandbox->frozen);
	if (lifecycle_save(sandbox, err) == 0)
		return 0;
	memcpy(sandbox->top, old_top, sizeof(old_top));
	memcpy(sandbox->frozen, old_frozen, sizeof(old_frozen));
	return -1;
}

int freeze_top(struct sandbox *sandbox, const char *frozen, struct error *err)
{
	struct guest *guest = sandbox->guest;
	int directory = sandbox->directory.fd;
	char top[CHAIN_FILE_BYTES];
	struct chain chain;

	if (chain_parse(frozen, &chain, err) < 0)
		return -1;
	unsigned below = chain.count++;
	bool is_merged = below && !strstr(sandbox->frozen, chain.links[below - 1].file);
	AUTO_CLOSE int merged =
		is_merged ? chain_open(directory, &chain.links[below - 1], err) : -1;
	snprintf(chain.links[below].file, CHAIN_FILE_BYTES, "%s", record_top(&sandbox->record));
	AUTO_CLOSE int old = chain_open(directory, &chain.links[below], err);
	if ((is_merged && merged < 0) || old < 0)
		return -1;
	chain_name_file(top);
	AUTO_CLOSE int fresh = disks_add_layer(&sandbox->record, guest ? &guest->config : NULL,
					       directory, top, err);
	AUTO_CLOSE int ours = fresh < 0 ? -1 : fcntl(fresh, F_DUPFD_CLOEXEC, 0);
	if (fresh >= 0 && ours < 0)
		return fail_errno(err, "cannot keep the sandbox's disk open");
	if (fresh < 0 || record_stack(sandbox, top, &chain, err) < 0)
		return -1;
	if (!guest)
		return 0;
	int files[] = { merged, fresh, old };
	FOR_EACH (fd, files)
		fd_mark_ready_if_in_memory(*fd);
	if (is_merged)
		order(guest, MONITOR_MERGE_LAYERS, below - 1, fd_take(&merged));
	order(guest, MONITOR_PUSH_LAYER, 0, fd_take(&fresh));
	/* It gets the same file again, now only to be read. */
	order(guest, MONITOR_MERGE_LAYERS, below, fd_take(&old));
	fd_close(&guest->config.fds[MONITOR_FD_LAYERS]);
	guest->config.fds[MONITOR_FD_LAYERS] = fd_take(&ours);
	return 0;
}
