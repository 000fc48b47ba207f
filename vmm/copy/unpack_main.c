/* vmm-unpack: the only program on the host that reads a parcel from a guest. */
#include <unistd.h>

#include "message.h"
#include "unpacker.h"

int main(void)
{
	static struct parcel parcel; /* with a value, its buffer would be in the file */
	struct unpacker_report report = { .verdict = UNPACKER_FAILED };
	struct unpacker_order order;
	int fds[2];

	if (message_receive(JAIL_CONTROL_FD, &order, sizeof(order), fds, 2) != sizeof(order)) {
		fputs("vmm-unpack: only libvmm starts this program\n", stderr);
		return EXIT_FAILURE;
	}
	parcel.fd = fds[0];
	parcel.hostile = true;
	parcel.limit_bytes = order.limit_bytes;
	parcel_descend(&parcel, order.source);
	if (unpacker_enter_jail(&order, fds[1], &report.err) == 0 &&
	    parcel_unpack(&parcel, fds[1], UNPACKER_TOP, &report.err) == 0)
		report.verdict = UNPACKER_DONE;
	else if (parcel.broken)
		report.verdict = UNPACKER_CUT_SHORT;
	else if (parcel.refused)
		report.verdict = parcel.is_too_large ? UNPACKER_TOO_LARGE : UNPACKER_REFUSED;
	report.tally = parcel.tally;
	message_send(JAIL_CONTROL_FD, &report, sizeof(report), NULL, 0);
	_exit(EXIT_SUCCESS);
}
