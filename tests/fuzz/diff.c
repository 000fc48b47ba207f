/* vmm-compare, whole, on a damaged ext4 and its journal. */
#include <fcntl.h>

#include "comparer_protocol.h"
#include "disks.h"

void fuzz_prepare(void)
{
	disks_load();
}

void fuzz_one(struct input *input)
{
	struct comparer_options options = {
		.format = take_below(input, COMPARER_EXPORT + 1),
		.limit_bytes = MIB,
		.directory = "/work",
		.volumes = (const char *const[]){ "/mnt/v", NULL },
		.hostname = "box",
	};
	uint64_t choices = take(input, 1);
	bool is_reversed = choices & 1;
	struct iovec text = { 0 };

	options.has_gateway = choices & 2;
	options.paths = choices & 4 ? (const char *const[]){ "/etc", "/work/*", NULL } : NULL;
	options.exclude = choices & 8 ? (const char *const[]){ "*.c", NULL } : NULL;
	WORKS(fields_write(comparer_options_fields, &options, (char **)&text.iov_base,
			   &text.iov_len, &problem));
	struct disk_pair disks = disks_damage(input);
	const struct comparer_config config = { .sizes = { disks.size, disks.size },
						.layer_counts = { is_reversed, !is_reversed },
						.shares_image = true };
	const int fds[] = { file_holding(text), disks.base, is_reversed ? disks.layer : disks.base,
			    is_reversed ? disks.base : disks.layer, open("/dev/null", O_WRONLY) };

	program_order(&config, sizeof(config), fds, ARRAY_LEN(fds));
	program_deafen();
	program_main();
}
