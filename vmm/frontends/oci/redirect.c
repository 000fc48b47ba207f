/*
 * Joins the pod's NIC to the guest's TAP: tc's mirred action redirects the frames both ways. The
 * NIC keeps its address, so CNI sees no change. libmnl would replace only add() and ask(), and its
 * socket calls take as many lines as those do.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/if_ether.h>
#include <linux/if_tun.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/tc_act/tc_mirred.h>

#include "fd.h"
#include "host.h"
#include "unix_socket.h"

#define INGRESS TC_H_MAKE(TC_H_INGRESS, 0)

struct message {
	struct nlmsghdr head;
	struct tcmsg control;
	char attributes[512];
};

static struct rtattr *add(struct message *message, uint16_t type, const void *data, size_t size)
{
	struct rtattr *attribute = (void *)((char *)message + message->head.nlmsg_len);

	*attribute = (struct rtattr){ (uint16_t)RTA_LENGTH(size), type };
	memcpy(RTA_DATA(attribute), data, size);
	message->head.nlmsg_len += (uint32_t)RTA_SPACE(size);
	return attribute;
}

static void begin(struct message *message, uint16_t type, const char *nic, const char *kind)
{
	bool is_filter = type == RTM_NEWTFILTER;

	*message = (struct message){
		{ NLMSG_LENGTH(sizeof(message->control)), type,
		  NLM_F_REQUEST | NLM_F_ACK |
			  (type == RTM_DELQDISC ? 0 : NLM_F_CREATE | NLM_F_EXCL),
		  0, 0 },
		.control = { .tcm_ifindex = (int)if_nametoindex(nic),
			     .tcm_handle = is_filter ? 0 : INGRESS,
			     .tcm_parent = is_filter ? INGRESS : TC_H_INGRESS,
			     .tcm_info = is_filter ? TC_H_MAKE(1U << 16, htons(ETH_P_ALL)) : 0 }
	};
	add(message, TCA_KIND, kind, strlen(kind) + 1);
}

static int ask(const struct message *message)
{
	AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr head;
		struct nlmsgerr result;
	} answer;

	if (kernel < 0 || send(kernel, message, message->head.nlmsg_len, 0) < 0 ||
	    recv(kernel, &answer, sizeof(answer), 0) < 0)
		return -1;
	errno = -answer.result.error;
	return errno ? -1 : 0;
}

static int change_ingress(uint16_t type, const char *nic)
{
	struct message message;

	begin(&message, type, nic, "ingress");
	return ask(&message);
}

static int redirect(const char *from, const char *to)
{
	const struct tc_mirred mirred = { .action = TC_ACT_STOLEN,
					  .eaction = TCA_EGRESS_REDIR,
					  .ifindex = if_nametoindex(to) };
	/* The selector has one key of zeros, which matches every frame. */
	union {
		struct tc_u32_sel selector;
		char bytes[sizeof(struct tc_u32_sel) + sizeof(struct tc_u32_key)];
	} all = { .bytes = { 0 } };
	struct rtattr *nests[4];
	struct message message;

	all.selector.flags = TC_U32_TERMINAL;
	all.selector.nkeys = 1;
	begin(&message, RTM_NEWTFILTER, from, "u32");
	nests[0] = add(&message, TCA_OPTIONS, "", 0);
	add(&message, TCA_U32_SEL, &all, sizeof(all));
	nests[1] = add(&message, TCA_U32_ACT, "", 0);
	nests[2] = add(&message, 1, "", 0); /* the first action */
	add(&message, TCA_ACT_KIND, "mirred", sizeof("mirred"));
	nests[3] = add(&message, TCA_ACT_OPTIONS, "", 0);
	add(&message, TCA_MIRRED_PARMS, &mirred, sizeof(mirred));
	FOR_EACH (nest, nests)
		(*nest)->rta_len =
			(uint16_t)((char *)&message + message.head.nlmsg_len - (char *)*nest);
	return change_ingress(RTM_NEWQDISC, from) ?: ask(&message);
}

static int make_tap(void)
{
	struct ifreq request = { .ifr_name = GUEST_TAP,
				 .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
	AUTO_CLOSE int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	return tap < 0 ? -1 : ioctl(tap, TUNSETIFF, &request) ?: ioctl(tap, TUNSETPERSIST, 1L);
}

/* With IPv6 off, the host's kernel sends no packets of its own to the guest. */
static int raise_tap(uint64_t mtu)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	file_write_text("/proc/sys/net/ipv6/conf/" GUEST_TAP "/disable_ipv6", "1");
	return ioctl(control, SIOCSIFMTU,
		     &(struct ifreq){ .ifr_name = GUEST_TAP, .ifr_mtu = (int)mtu })
		       ?: ioctl(control, SIOCSIFFLAGS,
				&(struct ifreq){ .ifr_name = GUEST_TAP, .ifr_flags = IFF_UP });
}

int redirect_claim(void)
{
	return unix_listen(&(struct sockaddr_un){ AF_UNIX, "\0vmm-oci" }, SOCK_SEQPACKET);
}

/* An earlier container of the pod may have ended, and not yet have been deleted. */
int redirect_begin(struct container *container, const char *namespace, const struct nic *nic,
		   struct error *err)
{
	struct stat status = { 0 };

	stat("/proc/self/ns/net", &status);
	if (state_update(container,
			 json_pack("{ss* sI ss}", "network", namespace, "networkInode",
				   (json_int_t)status.st_ino, "card", nic->name),
			 err) < 0)
		return -1;
	if (if_nametoindex(GUEST_TAP)) {
		change_ingress(RTM_DELQDISC, nic->name);
		change_ingress(RTM_DELQDISC, GUEST_TAP);
	} else if (make_tap() < 0) {
		return fail_errno(err, "cannot make a TAP in the container's network namespace");
	}
	if (raise_tap(nic->mtu) < 0 || redirect(GUEST_TAP, nic->name) < 0 ||
	    redirect(nic->name, GUEST_TAP) < 0)
		return fail_errno(
			err,
			"cannot join the container's %s to a TAP, which takes the kernel's "
			"sch_ingress, cls_u32 and act_mirred",
			nic->name);
	return 0;
}

void redirect_end(const struct container *container)
{
	json_int_t inode = json_integer_value(json_object_get(container->state, "networkInode"));
	AUTO_CLOSE int theirs = open(state_text(container, "network") ?: "", O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int ours = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fstat(theirs, &status) < 0 || (json_int_t)status.st_ino != inode ||
	    setns(theirs, CLONE_NEWNET) < 0)
		return;
	AUTO_CLOSE int claim = redirect_claim();
	/*
	 * The TAP is removed by netlink, since a guest that has just ended may still have it open.
	 */
	if (claim >= 0 && if_nametoindex(GUEST_TAP)) {
		struct message removal = { .head = { NLMSG_LENGTH(sizeof(struct ifinfomsg)),
						     RTM_DELLINK, NLM_F_REQUEST | NLM_F_ACK, 0,
						     0 } };

		add(&removal, IFLA_IFNAME, GUEST_TAP, sizeof(GUEST_TAP));
		change_ingress(RTM_DELQDISC, state_text(container, "card") ?: "");
		ask(&removal);
	}
	setns(ours, CLONE_NEWNET);
}
