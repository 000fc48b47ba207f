/* The search is Eugene Myers's: "An O(ND) difference algorithm and its variations", section 4b. */
#include "edit.h"

#include <string.h>

#define CONTEXT_LINES 3L
#define MAX_STEPS 50000000
#define UNREACHED (-1)
#define NO_NEWLINE "\n\\ No newline at end of file\n"

/* From line `start` of each text up to line `end`. */
struct box {
	long start[2], end[2];
};

enum way {
	FORWARD,
	BACKWARD
};

struct search {
	struct edit_text *texts;
	long *reach[2]; /* For each direction and diagonal, how many old lines a path has passed. */
	long steps;
};

static bool split_lines(struct edit_text *text)
{
	for (size_t at = 0; at < text->size; at++)
		text->count += text->data[at] == '\n' || at + 1 == text->size;
	text->lines = calloc((size_t)text->count + 1, sizeof(*text->lines));
	struct edit_line *line = text->lines;
	for (uint32_t at = 0; line && at < text->size; at++) {
		line->size++;
		line->hash = line->hash * 33 + (uint8_t)text->data[at];
		if (text->data[at] == '\n')
			(++line)->start = at + 1;
	}
	return line;
}

static bool is_same(const struct edit_text *texts, long old, long new)
{
	const struct edit_line *a = &texts[EDIT_OLD].lines[old], *b = &texts[EDIT_NEW].lines[new];

	return a->hash == b->hash && a->size == b->size &&
	       memcmp(texts[EDIT_OLD].data + a->start, texts[EDIT_NEW].data + b->start, a->size) ==
		       0;
}

static long length(const struct box *box, int text)
{
	return box->end[text] - box->start[text];
}

/* Follows equal lines from X old and X - DIAGONAL new ones into the box. Returns the X reached. */
static long slide(struct search *search, const struct box *box, enum way way, long x, long diagonal)
{
	for (long y = x - diagonal; x < length(box, EDIT_OLD) && y < length(box, EDIT_NEW);
	     x++, y++, search->steps++)
		if (way == FORWARD ? !is_same(search->texts, box->start[EDIT_OLD] + x,
					      box->start[EDIT_NEW] + y)
				   : !is_same(search->texts, box->end[EDIT_OLD] - 1 - x,
					      box->end[EDIT_NEW] - 1 - y))
			break;
	return x;
}

/* How far a path of so many EDITS gets on a diagonal, once that has been worked out. */
static long reached(const struct search *search, enum way way, long edits, long diagonal)
{
	return labs(diagonal) > edits || (diagonal - edits) % 2 ? UNREACHED
								: search->reach[way][diagonal];
}

static long extend(struct search *search, const struct box *box, enum way way, long edits,
		   long diagonal)
{
	long by_adding = reached(search, way, edits - 1, diagonal + 1);
	long by_removing = reached(search, way, edits - 1, diagonal - 1);
	long x = edits ? UNREACHED : 0;

	if (by_adding != UNREACHED && by_adding - diagonal <= length(box, EDIT_NEW))
		x = by_adding;
	if (by_removing != UNREACHED && by_removing < length(box, EDIT_OLD))
		x = MAX(x, by_removing + 1);
	search->steps++;
	return search->reach[way][diagonal] =
		       x == UNREACHED ? x : slide(search, box, way, x, diagonal);
}

/* Searches from both corners, for a point on a shortest path. False if it has taken too long. */
static bool find_middle(struct search *search, const struct box *box, long middle[2])
{
	long width = length(box, EDIT_OLD), skew = width - length(box, EDIT_NEW);

	for (long turn = 0; search->steps < MAX_STEPS; turn++) {
		enum way way = turn % 2 ? BACKWARD : FORWARD;
		long edits = turn / 2;

		for (long diagonal = -edits; diagonal <= edits; diagonal += 2) {
			long x = extend(search, box, way, edits, diagonal), y = x - diagonal;
			long other = reached(search, !way, way == FORWARD ? edits - 1 : edits,
					     skew - diagonal);

			if (x == UNREACHED || other == UNREACHED || x + other < width)
				continue;
			middle[EDIT_OLD] =
				way == FORWARD ? box->start[EDIT_OLD] + x : box->end[EDIT_OLD] - x;
			middle[EDIT_NEW] =
				way == FORWARD ? box->start[EDIT_NEW] + y : box->end[EDIT_NEW] - y;
			return true;
		}
	}
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void mark_changes(struct search *search, struct box box)
{
	long middle[2], head = slide(search, &box, FORWARD, 0, 0);

	box.start[EDIT_OLD] += head;
	box.start[EDIT_NEW] += head;
	long tail = slide(search, &box, BACKWARD, 0, 0);
	box.end[EDIT_OLD] -= tail;
	box.end[EDIT_NEW] -= tail;
	if (length(&box, EDIT_OLD) && length(&box, EDIT_NEW) && find_middle(search, &box, middle)) {
		mark_changes(search, (struct box){ { box.start[0], box.start[1] },
						   { middle[0], middle[1] } });
		mark_changes(search,
			     (struct box){ { middle[0], middle[1] }, { box.end[0], box.end[1] } });
		return;
	}
	for (int text = EDIT_OLD; text <= EDIT_NEW; text++)
		for (long i = box.start[text]; i < box.end[text]; i++)
			search->texts[text].lines[i].is_changed = true;
}

bool edit_find(struct edit *edit)
{
	struct edit_text *texts = edit->texts;

	if (!split_lines(&texts[EDIT_OLD]) || !split_lines(&texts[EDIT_NEW]))
		return false;
	long most = texts[EDIT_OLD].count + texts[EDIT_NEW].count + 1;
	AUTO_FREE long *reach = calloc(4 * (size_t)most, sizeof(*reach));
	if (!reach)
		return false;
	mark_changes(&(struct search){ texts, .reach = { reach + most, reach + 3 * most } },
		     (struct box){ .end = { texts[EDIT_OLD].count, texts[EDIT_NEW].count } });
	for (int text = EDIT_OLD; text <= EDIT_NEW; text++)
		for (long i = 0; i < texts[text].count; i++)
			edit->changed[text] += texts[text].lines[i].is_changed;
	return true;
}

/* Moves AT past the lines that have changed, and returns how many equal ones follow. */
static long pass_changes(const struct edit_text *texts, long at[2])
{
	long equal = 0;

	for (int text = EDIT_OLD; text <= EDIT_NEW; text++)
		while (texts[text].lines[at[text]].is_changed)
			at[text]++;
	while (at[EDIT_OLD] + equal < texts[EDIT_OLD].count &&
	       !texts[EDIT_OLD].lines[at[EDIT_OLD] + equal].is_changed &&
	       !texts[EDIT_NEW].lines[at[EDIT_NEW] + equal].is_changed)
		equal++;
	return equal;
}

static bool is_at_end(const struct edit_text *texts, const long at[2], long ahead)
{
	return at[EDIT_OLD] + ahead == texts[EDIT_OLD].count &&
	       at[EDIT_NEW] + ahead == texts[EDIT_NEW].count;
}

/* Moves HUNK, which starts as zero, to the next one; false if there is none. */
static bool find_hunk(const struct edit_text *texts, struct box *hunk)
{
	long *at = hunk->end, skipped = 0;

	while (!is_at_end(texts, at, skipped) &&
	       !texts[EDIT_OLD].lines[at[EDIT_OLD] + skipped].is_changed &&
	       !texts[EDIT_NEW].lines[at[EDIT_NEW] + skipped].is_changed)
		skipped++;
	if (is_at_end(texts, at, skipped))
		return false;
	for (int text = EDIT_OLD; text <= EDIT_NEW; text++) {
		at[text] += skipped;
		hunk->start[text] = at[text] - MIN(skipped, CONTEXT_LINES);
	}
	for (bool is_last = false; !is_last;) {
		long equal = pass_changes(texts, at);

		is_last = equal > 2 * CONTEXT_LINES || is_at_end(texts, at, equal);
		at[EDIT_OLD] += is_last ? MIN(equal, CONTEXT_LINES) : equal;
		at[EDIT_NEW] += is_last ? MIN(equal, CONTEXT_LINES) : equal;
	}
	return true;
}

struct writing {
	FILE *out;
	size_t remaining_bytes;
};

static bool write_line(struct writing *writing, char mark, const char *line, size_t size)
{
	const char *end = line[size - 1] == '\n' ? "" : NO_NEWLINE;

	if (1 + size + strlen(end) > writing->remaining_bytes)
		return false;
	writing->remaining_bytes -= 1 + size + strlen(end);
	fputc(mark, writing->out);
	fwrite(line, 1, size, writing->out);
	fputs(end, writing->out);
	return true;
}

static bool write_hunk(struct writing *writing, const struct edit_text *texts, struct box hunk)
{
	long *at = hunk.start, old = length(&hunk, EDIT_OLD), new = length(&hunk, EDIT_NEW);
	char head[128];

	snprintf(head, sizeof(head), "@ -%ld,%ld +%ld,%ld @@\n", at[EDIT_OLD] + (old > 0), old,
		 at[EDIT_NEW] + (new > 0), new);
	bool fits = write_line(writing, '@', head, strlen(head));
	while (fits && (length(&hunk, EDIT_OLD) || length(&hunk, EDIT_NEW))) {
		bool is_removed = texts[EDIT_OLD].lines[at[EDIT_OLD]].is_changed;
		bool is_added = !is_removed && texts[EDIT_NEW].lines[at[EDIT_NEW]].is_changed;
		const struct edit_text *text = &texts[is_added];
		const struct edit_line *line = &text->lines[at[is_added]];

		fits = write_line(writing, " -+"[is_removed + 2 * is_added],
				  text -> data + line -> start, line -> size);
		at[EDIT_OLD] += !is_added;
		at[EDIT_NEW] += !is_removed;
	}
	return fits;
}

bool edit_write(const struct edit *edit, FILE *out, size_t max_bytes)
{
	struct writing writing = { out, max_bytes };

	for (struct box hunk = { 0 }; find_hunk(edit->texts, &hunk);)
		if (!write_hunk(&writing, edit->texts, hunk))
			return false;
	return true;
}

void edit_free(struct edit *edit)
{
	FOR_EACH (text, edit->texts) {
		free(text->data);
		free(text->lines);
	}
}
