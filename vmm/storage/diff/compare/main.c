/* vmm-compare: the only program on the host that reads a sandbox's file system for a diff. */
#include <jansson.h>
#include <unistd.h>

#include "change.h"
#include "fd.h"
#include "filter.h"
#include "jail_child.h"

#define MAX_OPTIONS_BYTES (16 * MIB)

static const struct format *const formats[] = {
	[VMM_DIFF_LIST] = &format_list,	      [VMM_DIFF_STAT] = &format_stat,
	[VMM_DIFF_PATCH] = &format_patch,     [VMM_DIFF_JSON] = &format_json,
	[VMM_DIFF_JSON_PATCH] = &format_json, [COMPARER_EXPORT] = &format_export,
};

static int take_config(struct comparer *comparer, const struct comparer_config *config,
		       const int *fds, struct error *err)
{
	static char buffer[64 * KIB];
	size_t size;
	const char *options = must_have(fd_read_all(*fds++, MAX_OPTIONS_BYTES, &size));

	if (fields_read(comparer_options_fields, &comparer->options, options, size, err) < 0)
		return -1;
	for (int index = BEFORE; index <= AFTER; index++) {
		struct side *side = &comparer->sides[index];

		*side = (struct side){ .view = { *fds++, .size = config->sizes[index] },
				       .blocks = &comparer->blocks,
				       .is_after = index == AFTER };
		for (unsigned i = 0; i < config->layer_counts[index]; i++)
			if (view_add_layer(&side->view, *fds++, err) < 0)
				return -1;
	}
	if (comparer->options.format != COMPARER_EXPORT) {
		comparer->out = parent_open_output();
		return 0;
	}
	comparer->out = must_have(fdopen(dup2(*fds, COMPARER_STREAM_FD), "w"));
	return setvbuf(comparer->out, buffer, _IOFBF, sizeof(buffer));
}

/* What libraries would open files for, the first time that it is needed. */
static void warm_up(const struct format *format)
{
	initialize_ext2_error_table();
	json_object_seed(0);
	if (format->needs_hashes)
		contents_prepare_hashes();
}

static bool open_file_system(struct side *side)
{
	errcode_t code = channel_open(&side->view, &side->fs);

	if (!code && ext2fs_has_feature_journal_needs_recovery(side->fs->super) &&
	    ext2fs_blocks_count(side->fs->super) <= side->view.size / side->fs->blocksize) {
		journal_replay(side);
		ext2fs_free(side->fs);
		code = channel_open(&side->view, &side->fs);
	}
	if (!code && ext2fs_blocks_count(side->fs->super) > side->view.size / side->fs->blocksize)
		code = EXT2_ET_SHORT_READ;
	if (code)
		send_damage(side, "its superblock", code);
	else
		side->entered = must_have(calloc(1, side->fs->super->s_inodes_count / 8 + 1));
	return !code;
}

static void compare(struct comparer *comparer, const struct format *format,
		    struct comparer_summary *summary)
{
	struct side *sides = comparer->sides;

	*summary = (struct comparer_summary){
		.is_ext4 = channel_finds_ext4(&sides[BEFORE].view) &&
			   open_file_system(&sides[BEFORE]) && open_file_system(&sides[AFTER]),
		.changed_blocks = COMPARER_UNCOUNTED,
	};
	if (summary->is_ext4) {
		unchanged_prepare(comparer);
		filter_prepare(comparer);
		walk(comparer, format);
	}
	/* An export comes after a comparison in another format, which has reported that. */
	if (format != &format_export)
		filter_report(comparer, summary->is_ext4);
	if (summary->is_ext4 && format->counts_blocks)
		metadata_claim(&sides[AFTER]);
	if (!summary->is_ext4 || format->counts_blocks)
		blocks_count(comparer, summary);
	/* Only a walk of all the files tells which blocks are in none. */
	if (!summary->is_ext4 || !format->counts_blocks || comparer->options.paths ||
	    comparer->options.exclude)
		summary->unowned_blocks = COMPARER_UNCOUNTED;
	if (format->finish)
		format->finish(comparer, summary);
}

int main(void)
{
	static struct comparer comparer;
	struct comparer_summary summary;
	struct comparer_config config;
	int fds[COMPARER_MAX_FDS];
	struct error err;

	jail_begin(&config, sizeof(config), fds, ARRAY_LEN(fds));
	if (take_config(&comparer, &config, fds, &err) < 0)
		send_failure(err.text);
	warm_up(formats[comparer.options.format]);
	comparer_enter_jail();
	blocks_find_written(&comparer, &config);
	compare(&comparer, formats[comparer.options.format], &summary);
	send_done(&summary);
}
