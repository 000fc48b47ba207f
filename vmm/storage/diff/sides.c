#include "sides.h"

#include <string.h>
#include <sys/stat.h>

#include "bases.h"
#include "pattern.h"
#include "text.h"
#include "volume.h"

#define USUAL_LIMIT_BYTES (4 * GIB)

/* TOP is NULL, or a layer above the chain FROZEN. */
static int add_side(struct sides *sides, enum side_index index, struct checkpoint checkpoint,
		    int directory, const char *frozen, const char *top, struct error *err)
{
	struct bases bases;
	struct chain chain;

	checkpoint.record.config.disks = checkpoint.record.config.volumes = NULL;
	if (bases_open(&bases, &checkpoint, directory, err) < 0 ||
	    chain_parse(frozen, &chain, err) < 0)
		return -1;
	if (top)
		text_append(chain.links[chain.count++].file, CHAIN_FILE_BYTES, "%s", top);
	struct backing disk = bases_disk(&bases, &checkpoint, directory);
	sides->config.sizes[index] = disk.size;
	sides->config.layer_counts[index] = chain.count;
	sides->fds[sides->fd_count++] = disk.parent;
	FOR_EACH_LINK (link, &chain)
		if ((sides->fds[sides->fd_count++] = chain_open(directory, link, err)) < 0)
			return -1;
	return 0;
}

static int add_before(struct sides *sides, const struct diff_request *request, struct error *err)
{
	struct checkpoint *before = &sides->checkpoints[BEFORE],
			  *after = &sides->checkpoints[AFTER];
	int directory = request->fds.before;

	if (directory < 0)
		return add_side(sides, BEFORE, *after, request->fds.after, after->record.origin,
				NULL, err);
	return checkpoint_load(directory, before, false, err) < 0 ||
			       add_side(sides, BEFORE, *before, directory, before->record.frozen,
					NULL, err) < 0
		       ? fail_within(err, "cannot read the snapshot %s: ", request->diff.since)
		       : 0;
}

static bool is_same_file(int one, int other)
{
	struct stat a, b;

	return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static void find_shared(struct sides *sides)
{
	struct comparer_config *config = &sides->config;
	const int *before = sides->fds, *after = before + 1 + config->layer_counts[BEFORE];
	unsigned most = MIN(config->layer_counts[BEFORE], config->layer_counts[AFTER]);

	config->shares_image = is_same_file(*before++, *after++);
	while (config->shared_layers < most && is_same_file(*before++, *after++))
		config->shared_layers++;
}

static int list_root_setup(struct comparer_options *options, const struct record *record,
			   struct error *err)
{
	char directory[PATH_MAX];

	options->has_gateway = config_wants_gateway(&record->config);
	options->hostname = record->machine_id ? record->config.name : NULL;
	options->machine_id = record->machine_id;
	if (!record->config.image || !record->command.directory)
		return 0;
	snprintf(directory, sizeof(directory), "/%s", record->command.directory);
	options->directory = pattern_normalize(directory, err);
	return options->directory ? 0 : -1;
}

/* Lists what the agent mounts. The host cannot know what the guest's programs have mounted. */
static int list_mounts(struct comparer_options *options, const struct checkpoint *checkpoint,
		       struct error *err)
{
	static const char *const in_memory[] = { "/tmp", "/run", "/dev", "/proc", "/sys", NULL };
	const struct vmm_config *config = &checkpoint->record.config;
	struct volume_use use;

	options->memory_mounts = in_memory + (config->read_only ? 0 : config->init ? 1 : 2);
	FOR_EACH_TEXT (volume, checkpoint->volumes ?: config->volumes) {
		if (volume_parse(*volume, &use, err) < 0)
			return -1;
		const char *path = pattern_normalize(use.path, err);
		if (!path || text_list_append(&options->volumes, path, err) < 0 ||
		    (!use.read_only && text_list_append(&options->writable_volumes, path, err) < 0))
			return -1;
	}
	return 0;
}

/*
 * The comparer gets the patterns unchanged, since where ".." leads depends on the links before it.
 */
static int check_patterns(const char *const *patterns, struct error *err)
{
	if (pattern_normalize_all(&patterns, err) == 0)
		return 0;
	err->code = VMM_ERROR_INVALID;
	return -1;
}

int sides_open(struct sides *sides, const struct diff_request *request, struct error *err)
{
	const struct vmm_diff *diff = &request->diff;
	struct checkpoint *after = &sides->checkpoints[AFTER];
	int directory = request->fds.after;

	sides->config.strict = diff->jail != VMM_JAIL_BEST;
	sides->options =
		(struct comparer_options){ .limit_bytes = diff->limit_bytes ?: USUAL_LIMIT_BYTES,
					   .verbatim = diff->verbatim,
					   .paths = diff->paths,
					   .exclude = diff->exclude };
	if (check_patterns(diff->paths, err) < 0 || check_patterns(diff->exclude, err) < 0)
		return -1;
	if (checkpoint_load(directory, after, false, err) < 0)
		return fail_within(err, "cannot read %s: ", diff->until ?: "the disk");
	if (add_before(sides, request, err) < 0 ||
	    add_side(sides, AFTER, *after, directory, after->record.frozen, after->record.top,
		     err) < 0)
		return -1;
	find_shared(sides);
	return list_mounts(&sides->options, after, err)
		       ?: list_root_setup(&sides->options, &after->record, err);
}
