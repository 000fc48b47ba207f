/* The formats for people: a line for each path, and with --stat, what has changed about it. */
#include <string.h>

#include "change.h"
#include "text.h"

static struct {
	uint64_t added, modified, deleted, added_lines, removed_lines;
} total;

/* A backslash is doubled, so that no two names look the same. */
static void write_name(FILE *out, const char *name)
{
	for (size_t size; *name; name += size) {
		size = strcspn(name, "\\");
		text_write_escaped(out, name, size, "");
		if (name[size]) {
			fputs("\\\\", out);
			size++;
		}
	}
}

static void write_path(const struct change *change, FILE *out)
{
	fputs(!change->before ? "A " : !change->after ? "D " : "M ", out);
	write_name(out, change->path);
}

static void write_type(const struct file *file, FILE *out)
{
	fputs(file_type(file), out);
}

static void write_size(const struct file *file, FILE *out)
{
	fprintf(out, "%lu", file->size);
}

static void write_target(const struct file *file, FILE *out)
{
	AUTO_FREE char *target = contents_load(file);

	write_name(out, target);
}

static void write_device(const struct file *file, FILE *out)
{
	fprintf(out, "%u:%u", file->major, file->minor);
}

static void write_mode(const struct file *file, FILE *out)
{
	fprintf(out, "%04o", file->mode & ALLPERMS);
}

static void write_owner(const struct file *file, FILE *out)
{
	fprintf(out, "%u:%u", file->uid, file->gid);
}

static void write_xattrs(const struct file *file, FILE *out)
{
	for (size_t i = 0; i < file->attributes.count; i++) {
		fputs(i ? " " : "", out);
		write_name(out, file->attributes.items[i].name);
	}
	fputs(file->attributes.count ? "" : "none", out);
}

static void write_capabilities(const struct file *file, FILE *out)
{
	char text[CAPABILITIES_TEXT_BYTES];

	capabilities_format(file, text);
	fputs(text[0] ? text : "none", out);
}

static const struct {
	const char *label;
	void (*write)(const struct file *file, FILE *out);
} aspects[ASPECT_COUNT] = {
	[ASPECT_TYPE] = { "", write_type },
	[ASPECT_CONTENT] = { ", size ", write_size },
	[ASPECT_TARGET] = { ", target ", write_target },
	[ASPECT_DEVICE] = { ", device ", write_device },
	[ASPECT_MODE] = { ", mode ", write_mode },
	[ASPECT_OWNER] = { ", owner ", write_owner },
	[ASPECT_XATTRS] = { ", xattrs ", write_xattrs },
	[ASPECT_CAPABILITIES] = { ", capabilities ", write_capabilities },
};

static bool has_aspect(const struct file *file, enum aspect aspect)
{
	switch (aspect) {
	case ASPECT_CONTENT:
		return file_is(file, S_IFREG);
	case ASPECT_TARGET:
		return file_is(file, S_IFLNK);
	case ASPECT_DEVICE:
		return file_is_device(file);
	case ASPECT_XATTRS:
		return file->attributes.count;
	case ASPECT_CAPABILITIES:
		return file->attributes.capabilities.name;
	default:
		return aspect == ASPECT_TYPE || !file->damage;
	}
}

/*
 * Describes all of a file that was added, deleted or changed in type, and otherwise what differs.
 */
void change_describe(const struct change *change, const struct edit *edit, FILE *out)
{
	const struct file *file = change->after ?: change->before;
	bool is_whole = !change->differs || change->differs & BIT(ASPECT_TYPE);

	write_path(change, out);
	fputc('\t', out);
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
		bool differs = change->differs & BIT(aspect);

		if (!differs && aspect != ASPECT_TYPE && !(is_whole && has_aspect(file, aspect)))
			continue;
		fputs(aspects[aspect].label, out);
		if (differs) {
			aspects[aspect].write(change->before, out);
			fputs(" -> ", out);
		}
		aspects[aspect].write(file, out);
	}
	if (edit)
		fprintf(out, ", lines +%zu -%zu", edit->changed[EDIT_NEW], edit->changed[EDIT_OLD]);
	fputc('\n', out);
}

static void write_line(const struct change *change)
{
	FILE *out = change->comparer->out;

	write_path(change, out);
	fputc('\n', out);
	parent_end_change(out);
}

static void write_stat(const struct change *change)
{
	AUTO_FREE_EDIT struct edit edit = { 0 };
	bool is_text =
		change_has_contents(change) &&
		change_find_edit(if_regular(change->before), if_regular(change->after), &edit);

	change_describe(change, is_text ? &edit : NULL, change->comparer->out);
	parent_end_change(change->comparer->out);
	++*(!change->before ? &total.added : !change->after ? &total.deleted : &total.modified);
	total.added_lines += edit.changed[EDIT_NEW];
	total.removed_lines += edit.changed[EDIT_OLD];
}

static void finish_list(struct comparer *comparer, const struct comparer_summary *summary)
{
	if (summary->changed_blocks == COMPARER_UNCOUNTED)
		return;
	fprintf(comparer->out, "blocks of 4 KiB: %lu changed", summary->changed_blocks);
	if (summary->unowned_blocks != COMPARER_UNCOUNTED)
		fprintf(comparer->out, ", %lu of them in no file", summary->unowned_blocks);
	fputs(summary->is_ext4 ? "\n" : "; the root is not read as ext4, so no path is known\n",
	      comparer->out);
	parent_end_change(comparer->out);
}

static void finish_stat(struct comparer *comparer, const struct comparer_summary *summary)
{
	if (summary->is_ext4)
		fprintf(comparer->out,
			"paths: %lu added, %lu modified, %lu deleted; lines: +%lu -%lu\n",
			total.added, total.modified, total.deleted, total.added_lines,
			total.removed_lines);
	finish_list(comparer, summary);
}

const struct format format_list = { .write = write_line, .finish = finish_list };
const struct format format_stat = { .write = write_stat,
				    .finish = finish_stat,
				    .counts_blocks = true };
