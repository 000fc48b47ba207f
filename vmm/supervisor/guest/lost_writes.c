#include "lost_writes.h"

#include <assert.h>
#include <unistd.h>

#include "disks.h"

static_assert(TRAFFIC_MAX_DISKS == LAYOUT_MAX_DISKS, "each disk has a place for its error");

static void note_failure(struct lost_writes *lost, const struct guest *guest, unsigned index,
			 int cause)
{
	const char *option = disks_option(&guest->record->config, index);
	struct error why;

	if (!cause || lost->logged_disks & BIT(index))
		return;
	lost->logged_disks |= (uint32_t)BIT(index);
	if (option)
		error_set(&why, cause,
			  "data was lost, because the host could not write to %s (/dev/vd%c)",
			  option, 'a' + index);
	else
		error_set(&why, cause,
			  "data was lost, because the host could not write to the root's layer "
			  "in " HOME_IN_WORDS);
	events_record(guest->events, EVENT_WRITE_FAILED,
		      json_pack("{so so}", "disk", json_text(option ?: "root"), "reason",
				json_text(why.text)),
		      NULL);
	outcome_settle(&lost->first, outcome_of_error(&why));
	if (disks_is_kept(&guest->config, index))
		outcome_settle(&lost->first_kept, outcome_of_error(&why));
}

void lost_writes_check(struct lost_writes *lost, const struct guest *guest)
{
	struct traffic traffic = guest_read_traffic(guest);

	for (unsigned i = 0; i < guest->config.boot.disks; i++)
		note_failure(lost, guest, i, traffic.write_errors[i]);
}

/* A guest need not flush a raw disk, and some file systems report a failed write only then. */
void lost_writes_finish(struct lost_writes *lost, const struct guest *guest)
{
	const struct monitor_config *machine = &guest->config;

	lost_writes_check(lost, guest);
	for (unsigned i = 0; i < machine->boot.disks; i++)
		if (disks_is_kept(machine, i) && fdatasync(machine->fds[MONITOR_FD_IMAGES + i]) < 0)
			note_failure(lost, guest, i, errno);
	lost->is_unflushed =
		disks_are_kept(machine) && guest_is_ready(guest) && !guest_has_shut_down(guest);
}

const struct outcome *lost_writes_error(const struct lost_writes *lost, bool is_root_wanted)
{
	if (lost->first_kept.known)
		return &lost->first_kept;
	return is_root_wanted && lost->first.known ? &lost->first : NULL;
}
