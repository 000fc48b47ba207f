/*
 * Our end of one TCP connection with the guest (RFC 9293). It does no I/O and reads no clock. Its
 * owner gives it the guest's segments and the bytes to send, and asks it for the segments that are
 * due. tcp_input.c handles what comes in, and tcp_output.c what goes out.
 *
 * It has window scaling (RFC 7323), a retransmission timer (RFC 6298), fast retransmission (RFC
 * 6582), and RFC 5961's checks of resets and acknowledgments. It leaves out what only a real
 * network needs. The link blocks its sender when it is full, so there is no congestion control.
 * It keeps no old segments, so there are no timestamps and no TIME-WAIT. Loss is rare, so there is
 * no SACK. Urgent data is ordinary data.
 *
 * Whatever the guest sends, a connection holds at most two buffers, and none while it is idle.
 */
#pragma once

#include <netinet/tcp.h>

#include "clock.h"
#include "packet.h"
#include "tcp_buffer.h"

#define TCP_OWN_SCALE 3
#define TCP_MAX_HELD 8
#define TCP_MIN_TIMEOUT_NS (200 * NS_PER_MS)
#define TCP_MAX_TIMEOUT_NS (60 * NS_PER_S)
#define TCP_DUPLICATE_ACKS 3 /* So many mean that a segment was lost. */

_Static_assert(TCP_BUFFER_BYTES >> TCP_OWN_SCALE <= UINT16_MAX,
	       "a window can offer a whole buffer");

struct tcp {
	/* TCP_SYN_SENT, TCP_SYN_RECV, TCP_ESTABLISHED until both FINs are done, and TCP_CLOSE. */
	uint8_t state;
	bool has_failed; /* It has closed because of a reset or a timeout. */
	bool has_scaling;
	uint64_t opened_ns;

	/* From the guest. */
	struct tcp_input {
		uint32_t first, next; /* IRS and RCV.NXT */
		struct tcp_buffer
			bytes; /* They are acknowledged, but the sink has not taken them. */
		/* What has come out of order and is stored in the buffer. No two of these touch. */
		struct tcp_range {
			uint32_t start, end;
		} held[TCP_MAX_HELD];
		unsigned held_count;
		uint32_t fin; /* The sequence number of its FIN, if it `has_fin`. */
		bool has_fin;
		bool has_ended; /* Everything up to the FIN has come. */

		uint32_t announced_edge; /* The guest has been told that it may send up to here. */
		unsigned acks_due;
		uint64_t ack_delay_ns, ack_deadline_ns;
	} in;

	/* To the guest. */
	struct tcp_output {
		uint32_t oldest, next;		  /* SND.UNA and SND.NXT */
		struct tcp_buffer bytes;	  /* They begin at `oldest`. */
		bool is_ending;			  /* A FIN follows them. */
		bool has_ended;			  /* The FIN is acknowledged. */
		uint32_t window, window_sequence; /* SND.WND and SND.WL1 */
		uint16_t mss;
		uint8_t scale;

		bool must_repeat, must_probe;
		unsigned duplicate_acks;
		/*
		 * A timeout mostly means that the link is slow, and has yet to deliver the segment.
		 * So only one byte is repeated. If the guest acknowledges just that, it was a loss.
		 */
		bool has_timed_out;
		/* After a loss, each acknowledgment short of `recovery_end` shows another. */
		bool is_recovering;
		uint32_t recovery_end;
	} out;

	struct tcp_timer {
		uint64_t started_ns, timeout_ns;
		unsigned unanswered; /* How often it has expired since the guest last answered. */
		unsigned probes;     /* How often it has expired since the window closed. */
		uint64_t round_trip_ns, variation_ns; /* SRTT and RTTVAR */
		/* One segment at a time is timed, until it is acknowledged or any is repeated. */
		bool is_timing;
		uint32_t timed_end;
		uint64_t timed_ns;
	} timer;
};

/* Is offered the guest's next bytes, and returns how many of them it has taken. */
typedef size_t tcp_sink(struct tcp *tcp, const void *data, size_t size);

/* Each begins a connection in a struct that is zero. The first answers the guest's SYN. */
void tcp_accept(struct tcp *tcp, const struct packet *syn, uint64_t now_ns);
void tcp_connect(struct tcp *tcp, uint64_t now_ns);

/* Returns false, and changes nothing, if the segment must be answered with a reset. */
bool tcp_receive(struct tcp *tcp, const struct packet *segment, tcp_sink *sink, uint64_t now_ns);

/* Offers the sink what it has not taken before. */
void tcp_drain(struct tcp *tcp, tcp_sink *sink);

/* Queues SIZE bytes, which may be 0, that the owner has put in the room of `out.bytes`. */
void tcp_queue(struct tcp *tcp, size_t size);

/*
 * Fills in all of the next segment but its protocol, addresses and ports, or returns false if none
 * is due. With MAY_BE_LARGE, its payload may exceed the guest's MSS. Call it until it fails after
 * every change, and at tcp_deadline().
 */
bool tcp_next_segment(struct tcp *tcp, struct packet *segment, bool may_be_large, uint64_t now_ns);
uint64_t tcp_deadline(const struct tcp *tcp);

void tcp_free(struct tcp *tcp);
