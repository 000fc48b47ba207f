/*
 * The stack's end of the guest's NIC. Frames come and go as on a TAP, each after a virtio header.
 * It drops and counts the frames that the stack cannot use, and answers pings.
 */
#pragma once

#include "gateway_protocol.h"
#include "packet.h"
#include "pollset.h"

/* An ARP, TCP or UDP frame from the guest's own address. Its bytes last until the next one. */
struct nic_frame {
	uint8_t *data;
	size_t size;
	bool has_checksum; /* Otherwise the guest has left that to its NIC. */
	enum packet_kind kind;
	struct packet packet;
};

void nic_open(int socket);
void nic_watch(struct pollset *set);

/* Returns false when there is no further frame for this turn. */
bool nic_receive(struct nic_frame *frame);

bool nic_has_guest(void);

/* Both wait for the guest to make room. */
void nic_send_frame(const void *frame, size_t size);
void nic_send(const struct packet *packet);

/* Tells the guest that PACKET cannot be delivered: with a reset if it is TCP, or else by ICMP. */
void nic_refuse(const struct packet *packet);

/* The supervisor gets the counts about once a second. */
void nic_count_drop(enum gateway_drop reason);
