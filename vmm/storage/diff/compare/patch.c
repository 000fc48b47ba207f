/*
 * A patch as git writes them. That holds regular files, symbolic links and the owner's right to
 * execute. Any other change gets a comment, which git passes over.
 */
#define ZLIB_CONST
#include <string.h>
#include <zlib.h>

#include "inert.h"
#include "lookup.h"

#define BINARY_LINE_BYTES 52
#define NO_BLOB "0000000000000000000000000000000000000000"

static uint64_t spent_bytes;

/*
 * New links wait for the end of the patch. Only then is it known whether their targets are in it,
 * and a patch that is cut short has no link without its target.
 */
static struct waiting_link {
	char *path;
	uint64_t differs;
} * links;
static size_t link_count;

/* Git refuses a whole patch for one such name, as any file system might spell it. */
static bool is_refused(const struct change *change)
{
	static const char *const for_links[] = { ".gitmodules", "gitmod~", "gi7eba~" };
	bool is_link = file_is(change->before, S_IFLNK) || file_is(change->after, S_IFLNK);
	AUTO_FREE char *names = must_have(strdup(change->path));

	for (char *name, *rest = names; (name = strsep(&rest, "/\\"));) {
		if (git_is_dot_git(name))
			return true;
		FOR_EACH (word, for_links)
			if (is_link && strncasecmp(name, *word, strlen(*word)) == 0)
				return true;
	}
	return false;
}

/* SIDE is 'a' or 'b'. */
static void write_name(FILE *out, const char *lead, char side, const char *path)
{
	bool is_plain = true;

	for (const char *at = path; *at; at++)
		is_plain &= *at > ' ' && *at <= '~' && !strchr("\"\\", *at);
	fprintf(out, is_plain ? "%s%c" : "%s\"%c", lead, side);
	for (const char *at = path; *at; at++)
		if (*at < ' ' || *at > '~')
			fprintf(out, "\\%03o", (uint8_t)*at);
		else
			fprintf(out, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
	fputs(is_plain ? "" : "\"", out);
}

static unsigned git_mode(const struct file *file)
{
	return !file_has_contents(file) ? 0
	       : S_ISLNK(file->mode)	? S_IFLNK
	       : file->mode & S_IXUSR	? S_IFREG | 0755
					: S_IFREG | 0644;
}

static const struct file *if_in_git(const struct file *file)
{
	return file && git_mode(file) ? file : NULL;
}

struct deflation {
	z_stream stream;
	FILE *out;
	uint8_t line[BINARY_LINE_BYTES];
};

/* Its size as a letter, and then five digits of base 85 for each four bytes. */
static void write_binary_line(struct deflation *deflation)
{
	static const char digits[] =
		"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		"!#$%&()*+-;<=>?@^_`{|}~";
	size_t size = sizeof(deflation->line) - deflation->stream.avail_out;
	char text[1 + BINARY_LINE_BYTES / 4 * 5], *next = text;

	memset(deflation->line + size, 0, deflation->stream.avail_out);
	*next++ = digits[9 + size];
	for (size_t at = 0; at < size; at += 4, next += 5) {
		uint32_t word;

		memcpy(&word, deflation->line + at, sizeof(word));
		word = be32toh(word);
		for (int i = 4; i >= 0; i--, word /= 85)
			next[i] = digits[word % 85];
	}
	if (size)
		fprintf(deflation->out, "%.*s\n", (int)(next - text), text);
	deflation->stream.next_out = deflation->line;
	deflation->stream.avail_out = sizeof(deflation->line);
}

/* No data means the end. */
static void deflate_more(void *context, const void *data, size_t size)
{
	struct deflation *deflation = context;

	deflation->stream.next_in = data;
	deflation->stream.avail_in = (unsigned)size;
	for (bool is_done = false; !is_done;) {
		int result = deflate(&deflation->stream, data ? Z_NO_FLUSH : Z_FINISH);

		is_done = data ? !deflation->stream.avail_in : result != Z_OK;
		if (!deflation->stream.avail_out || (is_done && !data))
			write_binary_line(deflation);
	}
}

static void write_blob_id(FILE *out, const char *lead, const struct file *file)
{
	char prefix[32], id[CONTENTS_HASH_BYTES] = NO_BLOB;

	if (file) {
		snprintf(prefix, sizeof(prefix), "blob %lu", file->size);
		contents_hash(file, CONTENTS_SHA1, prefix, id);
	}
	fprintf(out, "%s%s", lead, id);
}

/* Without a mode, git would take a file's new lines as the target of a link that the host has. */
static void write_index(FILE *out, const struct file *old, const struct file *new)
{
	write_blob_id(out, "index ", old);
	write_blob_id(out, "..", new);
	if (old && new &&git_mode(old) == git_mode(new))
		fprintf(out, " %06o", git_mode(new));
	fputc('\n', out);
}

static void write_binary(FILE *out, const struct file *new)
{
	struct deflation deflation = {
		.stream = { .next_out = deflation.line, .avail_out = BINARY_LINE_BYTES }, .out = out
	};

	fprintf(out, "GIT binary patch\nliteral %lu\n", new ? new->size : 0);
	must_have(deflateInit(&deflation.stream, Z_BEST_SPEED) == Z_OK ? &deflation : NULL);
	if (new)
		contents_stream(new, deflate_more, &deflation);
	deflate_more(&deflation, NULL, 0);
	deflateEnd(&deflation.stream);
	fputc('\n', out);
}

static void write_text(FILE *out, const char *path, const struct file *old, const struct file *new,
		       const struct edit *edit)
{
	if (!edit->changed[EDIT_OLD] && !edit->changed[EDIT_NEW])
		return;
	if (old)
		write_name(out, "--- ", 'a', path);
	else
		fputs("--- /dev/null", out);
	if (new)
		write_name(out, "\n+++ ", 'b', path);
	else
		fputs("\n+++ /dev/null", out);
	fputc('\n', out);
	edit_write(edit, out, SIZE_MAX);
}

static void write_file(const struct change *change, const struct file *old, const struct file *new)
{
	bool is_edited =
		!old || !new || change->differs &(BIT(ASPECT_CONTENT) | BIT(ASPECT_TARGET));
	AUTO_FREE_EDIT struct edit edit = { 0 };
	FILE *out = change->comparer->out;

	if ((!old && !new) || (!is_edited && git_mode(old) == git_mode(new)))
		return;
	write_name(out, "diff --git ", 'a', change->path);
	write_name(out, " ", 'b', change->path);
	fputc('\n', out);
	if (!old || !new)
		fprintf(out, "%s file mode %06o\n", new ? "new" : "deleted", git_mode(new ?: old));
	else if (git_mode(old) != git_mode(new))
		fprintf(out, "old mode %06o\nnew mode %06o\n", git_mode(old), git_mode(new));
	if (!is_edited)
		return;
	write_index(out, old, new);
	if (change_find_edit(old, new, &edit))
		write_text(out, change->path, old, new, &edit);
	else
		write_binary(out, new);
}

static bool needs_comment(const struct change *change)
{
	const struct file *new = change->after;

	if ((change->before && !git_mode(change->before)) || (new && !git_mode(new)))
		return true;
	if (!new)
		return false;
	bool has_odd_mode = S_ISREG(new->mode) && new->mode != git_mode(new);
	if (!change->before)
		return has_odd_mode || new->uid || new->gid || new->attributes.count ||
		       new->attributes.capabilities.name;
	return change->differs &
		       (BIT(ASPECT_OWNER) | BIT(ASPECT_XATTRS) | BIT(ASPECT_CAPABILITIES)) ||
	       (change->differs & BIT(ASPECT_MODE) &&
		(has_odd_mode || git_mode(new) == git_mode(change->before)));
}

static bool can_be_written(const struct change *change, const struct file *old,
			   const struct file *new)
{
	static bool has_warned;
	uint64_t size = (old ? old->size : 0) + (new ? new->size : 0);

	if ((change->before && change->before->damage) || (change->after && change->after->damage))
		return false;
	if ((old || new) && is_refused(change)) {
		if (!has_warned)
			send_warning("git refuses names such as %.500s, so the patch has only "
				     "comments on them",
				     change->path);
		has_warned = true;
		return false;
	}
	if (!range_fits(spent_bytes, size, change->comparer->options.limit_bytes)) {
		send_gap("the patch would pass `--max-size`, and leaves out %.500s", change->path);
		return false;
	}
	spent_bytes += size;
	return true;
}

/* HAZARD is from inert.h. A change that is not written gets a comment. */
static void write_or_describe(const struct change *change, const char *hazard, bool is_written)
{
	const struct file *old = if_in_git(change->before), *new = if_in_git(change->after);
	FILE *out = change->comparer->out;

	if (!is_written || needs_comment(change)) {
		if (hazard)
			fprintf(out, "# Left out, as %s: ", hazard);
		else
			fputs("# ", out);
		change_describe(change, NULL, out);
	}
	if (is_written && change->differs & BIT(ASPECT_TYPE)) {
		write_file(change, old, NULL);
		write_file(change, NULL, new);
	} else if (is_written) {
		write_file(change, old, new);
	}
	if (!is_written)
		inert_note_left_out(change->path);
}

static void write_change(const struct change *change)
{
	const struct file *old = if_in_git(change->before), *new = if_in_git(change->after);
	const char *hazard = old || new ? inert_judge(change) : NULL;
	bool is_written = !hazard && can_be_written(change, old, new);

	if (is_written && file_is(new, S_IFLNK)) {
		links = must_grow(links, link_count, sizeof(*links));
		links[link_count++] =
			(struct waiting_link){ must_have(strdup(change->path)), change->differs };
		return;
	}
	write_or_describe(change, hazard, is_written);
	parent_end_change(change->comparer->out);
}

static void write_link(struct comparer *comparer, const struct waiting_link *link)
{
	AUTO_CLOSE_FILE struct file old, new;
	bool has_old = lookup_open(&comparer->sides[BEFORE], link->path, &old);
	const struct change change = { comparer,
				       .path = link->path,
				       .path_length = strlen(link->path),
				       .before = has_old ? &old : NULL,
				       .after = &new,
				       .differs = link->differs };

	if (!lookup_open(&comparer->sides[AFTER], link->path, &new) || !file_is(&new, S_IFLNK)) {
		send_damage(&comparer->sides[AFTER], link->path, EXT2_ET_DIR_CORRUPTED);
		return;
	}
	const char *hazard = inert_judge_link(&change);
	write_or_describe(&change, hazard, !hazard);
}

static void finish(struct comparer *comparer, const struct comparer_summary *summary)
{
	for (size_t i = 0; i < link_count; i++)
		write_link(comparer, &links[i]);
	/* They count as one change, since a link may lead through a later one. */
	parent_end_change(comparer->out);
	if (summary->is_ext4)
		return;
	fputs("# ", comparer->out);
	format_list.finish(comparer, summary);
}

const struct format format_patch = { .write = write_change,
				     .finish = finish,
				     .needs_hashes = true };
