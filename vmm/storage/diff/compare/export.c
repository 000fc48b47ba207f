/* The export format: an archive of all added and modified files, with their parent directories. */
#include <string.h>

#include "archive_stream.h"
#include "inert.h"
#include "tree.h"

#define MAX_DEPTH (TREE_MAX_DEPTH - 1)

/* The directories that the walk is in. Each is sent only when something in it is. */
static struct {
	size_t depth, sent;
	struct {
		struct archive_header header;
		char name[NAME_MAX + 1];
	} levels[MAX_DEPTH];
	uint64_t spent_bytes;
} export = { .levels[0].header = { ARCHIVE_DIRECTORY, .mode = 0755 } };

static const char *name_of(const struct change *change)
{
	return strrchr(change->path, '/') + 1;
}

static struct archive_header describe(const struct change *change, enum archive_kind kind)
{
	const struct file *file = change->after;

	return (struct archive_header){ .kind = (uint16_t)kind,
					.name_size = (uint16_t)strlen(name_of(change)),
					.mode = file->mode & ALLPERMS,
					.size = file->size,
					.accessed_s = file->modified_s,
					.modified_s = file->modified_s };
}

static void send_entry(FILE *out, const struct archive_header *header, const char *name)
{
	fwrite(header, sizeof(*header), 1, out);
	fwrite(name, 1, header->name_size, out);
}

static void send_chunk(void *out, const void *data, size_t size)
{
	fwrite(&(uint32_t){ (uint32_t)size }, sizeof(uint32_t), 1, out);
	fwrite(data, 1, size, out);
}

/* Sends the directories that lead to something of SIZE bytes, if there is room for it. */
static bool send_parents(const struct change *change, uint64_t size)
{
	uint64_t cost = size + (export.depth - export.sent + 1) * ARCHIVE_COST_PER_ENTRY;

	if (export.depth > MAX_DEPTH) {
		send_gap("the export leaves out what is over %d directories deep", MAX_DEPTH - 1);
		return false;
	}
	if (!range_fits(export.spent_bytes, cost, change->comparer->options.limit_bytes)) {
		send_gap("the export would pass `--max-size`, and leaves out %.500s", change->path);
		return false;
	}
	export.spent_bytes += cost;
	for (; export.sent < export.depth; export.sent++)
		send_entry(change->comparer->out, &export.levels[export.sent].header,
			   export.levels[export.sent].name);
	return true;
}

static void write_change(const struct change *change)
{
	const struct file *file = change->after;
	FILE *out = change->comparer->out;

	if (!file || file->damage || S_ISDIR(file->mode) || !export.depth)
		return;
	if (!file_has_contents(file)) {
		send_warning("devices, FIFOs and sockets are not exported: %.500s", change->path);
		return;
	}
	if (inert_judge(change) || !send_parents(change, file->size))
		return;
	struct archive_header header =
		describe(change, S_ISREG(file->mode) ? ARCHIVE_FILE : ARCHIVE_LINK);
	AUTO_FREE char *target = S_ISLNK(file->mode) ? contents_load(file) : NULL;
	if (target)
		header.size = strlen(target);
	send_entry(out, &header, name_of(change));
	if (target) {
		fputs(target, out);
	} else {
		contents_stream(file, send_chunk, out);
		send_chunk(out, "", 0);
	}
}

static void enter(const struct change *change)
{
	if (!file_is(change->after, S_IFDIR))
		return;
	if (export.depth < MAX_DEPTH) {
		export.levels[export.depth].header = describe(change, ARCHIVE_DIRECTORY);
		snprintf(export.levels[export.depth].name, NAME_MAX + 1, "%s", name_of(change));
	}
	export.depth++;
	if (change->is_listed && !inert_judge(change))
		send_parents(change, 0);
}

/* The top is left to finish(), since an archive has one even if it is empty. */
static void leave(const struct change *change)
{
	if (!file_is(change->after, S_IFDIR) || export.sent <= --export.depth || !export.depth)
		return;
	export.sent--;
	send_entry(change->comparer->out, &(struct archive_header){ .kind = ARCHIVE_END }, "");
}

static void finish(struct comparer *comparer, const struct comparer_summary *summary)
{
	if (!summary->is_ext4)
		send_gap("the root is not read as ext4, so the export is empty");
	if (!export.sent)
		send_entry(comparer->out, &export.levels[0].header, "");
	send_entry(comparer->out, &(struct archive_header){ .kind = ARCHIVE_END }, "");
	fflush(comparer->out);
}

const struct format format_export = {
	.write = write_change, .enter = enter, .leave = leave, .finish = finish
};
