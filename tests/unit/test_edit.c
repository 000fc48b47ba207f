/* The lines by which two texts differ. That git applies the hunks is tested with the whole diff. */
#include "test.h"

#include "edit.h"

#define MAX_LINES 40

static struct edit_text random_text(size_t lines, uint64_t letters)
{
	struct edit_text text = { malloc(2 * lines + 1), .size = 2 * lines };

	for (size_t i = 0; i < lines; i++)
		sprintf(text.data + 2 * i, "%c\n", 'a' + (char)random_below(letters));
	return text;
}

static size_t count_common_lines(const struct edit_text *old, const struct edit_text *new)
{
	size_t most[MAX_LINES + 1][MAX_LINES + 1] = { 0 };

	for (size_t i = 0; i < old->size / 2; i++)
		for (size_t j = 0; j < new->size / 2; j++)
			most[i + 1][j + 1] = old->data[2 * i] == new->data[2 * j]
						     ? most[i][j] + 1
						     : MAX(most[i][j + 1], most[i + 1][j]);
	return most[old->size / 2][new->size / 2];
}

static void require_the_rest_is_equal(const struct edit *edit)
{
	AUTO_FREE char *old = calloc(1, edit->texts[EDIT_OLD].size + 1);
	AUTO_FREE char *new = calloc(1, edit->texts[EDIT_NEW].size + 1);

	FOR_EACH (text, edit->texts) {
		char *kept = text == edit->texts ? old : new;

		for (long i = 0; i < text->count; i++)
			if (!text->lines[i].is_changed)
				*kept++ = text->data[2 * i];
	}
	REQUIRE(strcmp(old, new) == 0);
}

TEST(an_edit_is_as_short_as_any)
{
	for (int i = 0; i < 5000; i++) {
		uint64_t letters = 1 + random_below(6);
		AUTO_FREE_EDIT struct edit edit = {
			.texts = { random_text(random_below(MAX_LINES), letters),
				   random_text(random_below(MAX_LINES), letters) }
		};

		REQUIRE(edit_find(&edit));
		require_the_rest_is_equal(&edit);
		REQUIRE((size_t)edit.texts[EDIT_OLD].count - edit.changed[EDIT_OLD] ==
			count_common_lines(&edit.texts[EDIT_OLD], &edit.texts[EDIT_NEW]));
	}
}

TEST(a_search_that_would_take_long_is_given_up_for_an_edit_that_is_still_right)
{
	AUTO_FREE_EDIT struct edit edit = { .texts = { random_text(200000, 26),
						       random_text(200000, 26) } };

	REQUIRE(edit_find(&edit));
	require_the_rest_is_equal(&edit);
	REQUIRE(edit.changed[EDIT_OLD] > 190000);
}

TEST(hunks_have_three_lines_around_them_and_join_when_those_meet)
{
	AUTO_FREE_EDIT struct edit edit = {
		.texts = { { strdup("0\n1\n2\n3\n4\n5\n6\n7\n8\n9\na\nb\nc\nd\ne\nf"), .size = 31 },
			   { strdup("1\n2\n3\n4\n5\n6\nx\n8\n9\na\nb\nc\nd\ne\nf\n"), .size = 30 } }
	};
	char text[256] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	REQUIRE(edit_find(&edit) && edit_write(&edit, out, SIZE_MAX) &&
		!edit_write(&edit, out, 22));
	fclose(out);
	ck_assert_str_eq(text,
			 "@@ -1,11 +1,10 @@\n-0\n 1\n 2\n 3\n 4\n 5\n 6\n-7\n+x\n 8\n 9\n a\n"
			 "@@ -13,4 +12,4 @@\n c\n d\n e\n-f\n\\ No newline at end of file\n+f\n"
			 "@@ -1,11 +1,10 @@\n-0\n");
}
