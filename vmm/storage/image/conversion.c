#include "conversion.h"

#include <sys/stat.h>

#include "clock.h"
#include "converter_reader.h"
#include "fd.h"
#include "free_space.h"
#include "helper.h"
#include "home.h"
#include "image_store.h"
#include "jail_parent.h"
#include "progress.h"
#include "reply.h"

#define DEFAULT_LIMIT_BYTES (32 * GIB)
#define LARGEST_LIMIT_BYTES (1024 * GIB)
#define MAX_MESSAGES (2 * CONVERTER_MAX_BLOBS)
#define LOOK_MS 10 /* the jailed converter cannot see the free space */

int conversion_prepare(struct conversion *conversion, enum converter_input input,
		       const struct vmm_image_options *options, struct error *err)
{
	*conversion = (struct conversion){
		.is_strict = options->jail != VMM_JAIL_BEST,
		.params = { .input = input,
			    .limit_bytes = options->limit_bytes ?: DEFAULT_LIMIT_BYTES },
		.source = -1,
		.layer = -1,
	};
	if (conversion->params.limit_bytes > LARGEST_LIMIT_BYTES)
		return fail_as(err, VMM_ERROR_INVALID,
			       "`--max-size` is too large; the limit is %luG",
			       LARGEST_LIMIT_BYTES / GIB);
	return 0;
}

static void show_progress(const int *disks)
{
	struct stat status[2] = { 0 };

	fstat(disks[0], &status[0]);
	fstat(disks[1], &status[1]);
	progress_report("unpacking",
			(uint64_t)(status[1].st_blocks ?: status[0].st_blocks) * DEV_BSIZE, 0);
}

static void warn_of_jail(jail_layers layers)
{
	char warning[JAIL_WARNING_BYTES];

	if (jail_format_warning(layers, warning, home_is_first_time))
		reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0, "%s", warning);
}

/* Returns which of the disks is the image. */
static int follow(const struct conversion *conversion, struct jail *jail, const int *disks,
		  struct error *err)
{
	struct converter_message message;

	for (int count = 0; count < MAX_MESSAGES;) {
		enum jail_event event = jail_wait(jail, clock_after_ms(LOOK_MS), -1, &message, err);
		int fd = -1;

		if (event < 0) {
			err->code = event != JAIL_FAILED		   ? VMM_ERROR_INTERNAL
				    : jail->failure_code == VMM_ERROR_HOST ? VMM_ERROR_HOST
									   : VMM_ERROR_INVALID;
			return -1;
		}
		if (event == JAIL_NOTHING) {
			if (free_space_check(disks[0], 0, err) < 0)
				return -1;
			show_progress(disks);
		} else if (event == JAIL_SEALED) {
			warn_of_jail(jail->layers);
		} else if (converter_check_message(&message, err) < 0) {
			return -1;
		} else if (message.kind == CONVERTER_DONE) {
			return (int)message.disk;
		} else if (message.kind == CONVERTER_BLOB_NOTICE) {
			if (conversion->expect_blob &&
			    conversion->expect_blob(conversion->context, &message, err) < 0)
				return -1;
			count++;
		} else {
			if (conversion->open_blob &&
			    conversion->open_blob(conversion->context, &message, &fd, err) < 0) {
				fd_close(&fd);
				return -1;
			}
			jail_send(jail, "", 1, &fd, 1);
			count++;
		}
	}
	return fail(err, "the converter asks for too many files");
}

int conversion_run(struct conversion *conversion, struct error *err)
{
	AUTO_CLOSE int settings = image_store_open_scratch(err);
	const int fds[CONVERTER_FD_COUNT] = { image_store_open_draft(err),
					      image_store_open_draft(err), settings,
					      conversion->source, conversion->layer };
	static const struct jail_program converter = { "vmm-convert", "the converter",
						       .max_message_bytes =
							       sizeof(struct converter_message) };
	struct jail jail;

	if (fds[0] < 0 || fds[1] < 0 || settings < 0 || free_space_check(fds[0], 0, err) < 0 ||
	    jail_start(&jail, &converter, err) < 0)
		return -1;
	int which = jail_configure(&jail, conversion->is_strict, &conversion->params,
				   sizeof(conversion->params), fds, ARRAY_LEN(fds), err) < 0
			    ? -1
			    : follow(conversion, &jail, fds, err);
	/* From here on, nobody else can write to the disk. */
	jail_end(&jail);
	if (which < 0)
		return -1;
	conversion->disk = fds[which];
	return converter_read_settings(settings, &conversion->found, err);
}
