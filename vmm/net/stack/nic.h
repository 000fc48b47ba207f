/*
 * The stack's end of the guest's NIC. Frames come and go as on a TAP, each after a virtio header.
 * It drops and counts the frames that the stack cannot use, and answers ARP and pings.
 *
 * The monitor cannot tell a socket by ioctl() which offloads the guest accepts. It puts the TUN_F_
 * flags in the `num_buffers` of each frame that the guest sends, where that field has no other use.
 */
#pragma once

#include "gateway_protocol.h"
#include "packet.h"
#include "pollset.h"

void nic_open(int socket);
void nic_watch(struct pollset *set);

/*
 * Gives a TCP or UDP packet from the guest's own address, whose payload lasts until the next one.
 * Returns false when there is no further packet for this turn.
 */
bool nic_receive(struct packet *packet);

bool nic_has_guest(void);

/* Whether the guest's hardware address is known. TCP takes no segment that is broadcast. */
bool nic_knows_guest(void);
void nic_ask_for_guest(void);

/* Whether a TCP segment may exceed the guest's MSS. */
bool nic_takes_large_segments(void);

/* Waits for the guest to make room. */
void nic_send(const struct packet *packet);

/* Tells the guest that PACKET cannot be delivered: with a reset if it is TCP, or else by ICMP. */
void nic_refuse(const struct packet *packet);

/* The supervisor gets the counts about once a second. */
void nic_count_drop(enum gateway_drop reason);
