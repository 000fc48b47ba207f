#include "inputs.h"

#include <sys/stat.h>

#include "audit_protocol.h"
#include "image.h"
#include "message.h"
#include "reply.h"
#include "text.h"

#define QUICK_BYTES (64 * MIB)

/* The digest is null for a device, for a file that has changed, and if this sets *IS_SLOW. */
static json_t *describe(int fd, const char *path, enum fingerprint_kind kind, bool *is_slow)
{
	char digest[FINGERPRINT_BYTES];
	struct stat status;
	struct error ignored;

	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	int result = S_ISREG(status.st_mode)
			     ? fingerprint_take(fd, kind, is_slow ? QUICK_BYTES : UINT64_MAX,
						digest, &ignored)
			     : -1;
	if (is_slow)
		*is_slow = result == 0;
	return json_pack("{so sI so}", "path", json_text(path), "size", (json_int_t)status.st_size,
			 "digest", json_text(result > 0 ? digest : NULL));
}

static json_t *describe_kernel(int fd, const char *name)
{
	return describe(fd, name,
			image_names_kernel(name) ? FINGERPRINT_OUR_KERNEL : FINGERPRINT_FILE, NULL);
}

/* An image's disk is named by its digest, so it need not be hashed. */
static json_t *describe_root(int fd, const struct record *record, bool *is_slow)
{
	const struct vmm_config *config = &record->config;
	struct stat status = { 0 };

	if (!record->image_disk)
		return describe(config->rootfs ? fd : -1, config->rootfs, FINGERPRINT_DISK,
				config->evidence ? NULL : is_slow);
	fstat(fd, &status);
	return json_pack("{so sI so}", "path", json_text(config->image), "size",
			 (json_int_t)status.st_size, "digest",
			 json_sprintf("blocks:%s", record->image_disk));
}

int inputs_log(struct inputs *inputs, const struct monitor_config *machine, struct events *events,
	       char rootfs_digest[FINGERPRINT_BYTES], struct error *err)
{
	const struct vmm_config *config = &events->record->config;
	const int *fds = machine->fds;
	bool is_slow = false;
	json_t *root = describe_root(fds[MONITOR_FD_IMAGES], events->record, &is_slow);

	helper_close(&inputs->helper);
	inputs->has_reply = false;
	/* Layers were checked against the old digest, which stays if the new one takes a while. */
	const char *digest = json_string_value(json_object_get(root, "digest"));
	if (config->rootfs && (digest || config->read_only))
		snprintf(rootfs_digest, FINGERPRINT_BYTES, "%s", digest ?: "");
	if (events_record(events, EVENT_INPUTS,
			  json_pack("{so* so* so*}", "kernel",
				    describe_kernel(fds[MONITOR_FD_KERNEL],
						    config->kernel ?: KERNEL_STRIPPED),
				    "initrd",
				    describe(fds[MONITOR_FD_ARCHIVES + BOOT_USER_INITRD],
					     config->initrd, FINGERPRINT_FILE, NULL),
				    "root", root),
			  err) < 0)
		return -1;
	if (is_slow &&
	    helper_start(&inputs->helper, HELPER_AUDIT,
			 REQUEST(digest_request, .fds.disk = fds[MONITOR_FD_IMAGES]), err) < 0)
		helper_close(&inputs->helper);
	return 0;
}

void inputs_watch(struct inputs *inputs, struct pollset *set)
{
	pollset_add(set, inputs->helper.socket, POLLIN, &inputs->has_reply);
}

bool inputs_pump(struct inputs *inputs, struct events *events,
		 char rootfs_digest[FINGERPRINT_BYTES])
{
	static struct reply reply;

	if (!inputs->has_reply)
		return false;
	inputs->has_reply = false;
	bool is_known =
		message_receive(inputs->helper.socket, &reply, sizeof(reply), NULL, 0) > 0 &&
		reply.kind == REPLY_EXIT;
	helper_close(&inputs->helper);
	if (!is_known)
		return false;
	events_record(events, EVENT_DIGEST,
		      json_pack("{ss so}", "input", "root", "digest", json_text(reply.text)), NULL);
	rootfs_digest[0] = '\0';
	return text_append(rootfs_digest, FINGERPRINT_BYTES, "%s", reply.text);
}
