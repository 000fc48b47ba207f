#include "wall_clock.h"

#include <string.h>
#include <sys/timex.h>

#include "clock.h"

#define MAX_SLEW_NS (500 * (int64_t)NS_PER_MS)
#define USUAL_TICK_US 10000
#define SCALED_PPM INT64_C(65536) /* adjtimex()'s unit of frequency */

static int64_t rate; /* How much the clock has been sped up. */

static void step(int64_t error_ns)
{
	const int64_t second = NS_PER_S, fraction_ns = (error_ns % second + second) % second;

	adjtimex(&(struct timex){ .modes = ADJ_SETOFFSET | ADJ_NANO,
				  .time = { (error_ns - fraction_ns) / second, fraction_ns } });
}

/*
 * Sets the rate at which the error is gone by the next check. The kernel's own ways to slew change
 * the rate once a second, and so go wrong in an idle guest, which has no ticks. The frequency can
 * move by only 500 ppm, so the length of a tick takes the whole hundreds.
 */
static void slew(int64_t error_ns)
{
	const int64_t per_microsecond = 100 * SCALED_PPM;

	rate = error_ns * SCALED_PPM / WIRE_TIME_PERIOD_MS;
	adjtimex(&(struct timex){ .modes = ADJ_TICK | ADJ_FREQUENCY,
				  .tick = USUAL_TICK_US + rate / per_microsecond,
				  .freq = rate % per_microsecond });
}

void wall_clock_set(uint64_t wall_ns)
{
	clock_settime(CLOCK_REALTIME, &(struct timespec){ (time_t)(wall_ns / NS_PER_S),
							  (long)(wall_ns % NS_PER_S) });
	if (rate)
		slew(0);
}

/*
 * The host read its clock at some moment of the round trip. Only the error that is certain is
 * corrected, so an answer that was held up, even for hours, cannot make the clock worse.
 */
void wall_clock_follow(const struct wire_frame *frame)
{
	uint64_t host_ns;

	if (frame->header.size != sizeof(host_ns))
		return;
	memcpy(&host_ns, frame->payload, sizeof(host_ns));
	int64_t behind_ns = (int64_t)(host_ns - clock_wall_ns());
	int64_t ahead_ns = -behind_ns - (int64_t)(clock_now_ns() - frame->header.offset);
	int64_t error_ns = MAX(behind_ns, 0) - MAX(ahead_ns, 0);

	if (llabs(error_ns) > MAX_SLEW_NS) {
		step(error_ns);
		error_ns = 0;
	}
	slew(error_ns);
}
