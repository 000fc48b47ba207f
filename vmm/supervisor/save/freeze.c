#include "freeze.h"

#include <fcntl.h>
#include <string.h>

#include "disks.h"
#include "fd.h"

static void send_to_monitor(struct guest *guest, enum monitor_request_kind kind, unsigned kept,
			    int fd)
{
	monitor_send(&guest->monitor, (struct monitor_request){ kind, .kept = kept }, fd);
}

/* One save of the record makes the change, so a crash leaves the old chain or the new. */
static int record_chain(struct record_writer *writer, const char *top, const struct chain *frozen,
			struct error *err)
{
	char old_top[sizeof(writer->top)], old_frozen[sizeof(writer->frozen)];

	memcpy(old_top, writer->top, sizeof(old_top));
	memcpy(old_frozen, writer->frozen, sizeof(old_frozen));
	memcpy(writer->top, top, sizeof(writer->top));
	chain_format(frozen, writer->frozen);
	if (record_writer_save(writer, err) == 0)
		return 0;
	memcpy(writer->top, old_top, sizeof(old_top));
	memcpy(writer->frozen, old_frozen, sizeof(old_frozen));
	return -1;
}

int freeze_top(struct record_writer *writer, struct guest *guest, const char *frozen,
	       struct error *err)
{

	int directory = writer->directory.fd;
	char top[CHAIN_FILE_BYTES];
	struct chain chain;

	if (chain_parse(frozen, &chain, err) < 0)
		return -1;
	unsigned below = chain.count++;
	bool is_merged = below && !strstr(writer->frozen, chain.links[below - 1].file);
	AUTO_CLOSE int merged =
		is_merged ? chain_open(directory, &chain.links[below - 1], err) : -1;
	snprintf(chain.links[below].file, CHAIN_FILE_BYTES, "%s", record_top(writer->record));
	AUTO_CLOSE int old = chain_open(directory, &chain.links[below], err);
	if ((is_merged && merged < 0) || old < 0)
		return -1;
	chain_name_file(top);
	AUTO_CLOSE int fresh =
		disks_add_layer(writer->record, guest ? &guest->config : NULL, directory, top, err);
	AUTO_CLOSE int ours = fresh < 0 ? -1 : fcntl(fresh, F_DUPFD_CLOEXEC, 0);
	if (fresh >= 0 && ours < 0)
		return fail_errno(err, "cannot keep the sandbox's disk open");
	if (fresh < 0 || record_chain(writer, top, &chain, err) < 0)
		return -1;
	if (!guest)
		return 0;
	int files[] = { merged, fresh, old };
	FOR_EACH (fd, files)
		fd_mark_ready_if_in_memory(*fd);
	if (is_merged)
		send_to_monitor(guest, MONITOR_MERGE_LAYERS, below - 1, fd_take(&merged));
	send_to_monitor(guest, MONITOR_PUSH_LAYER, 0, fd_take(&fresh));
	/* The monitor gets the old top layer again, now as a read-only descriptor. */
	send_to_monitor(guest, MONITOR_MERGE_LAYERS, below, fd_take(&old));
	fd_close(&guest->config.fds[MONITOR_FD_LAYERS]);
	guest->config.fds[MONITOR_FD_LAYERS] = fd_take(&ours);
	return 0;
}
