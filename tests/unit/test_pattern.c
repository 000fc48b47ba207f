/* The patterns of `diff` and `--exclude`. */
#include "test.h"

#include "pattern.h"

static const struct {
	const char *pattern, *path;
	bool matches;
} cases[] = {
	{ ".git", "/.git", true },
	{ ".git", "/work/deep/.git/config", true },
	{ ".git/", "/work/.git", true },
	{ ".git", "/work/.github", false },
	{ ".git", "/work/a.git", false },
	{ "/.git", "/work/.git", false },
	{ "./.git", "/work/.git", false },
	{ "./.git", "/.git/config", true },
	{ "src/gen", "/work/src/gen/a.c", true },
	{ "src/gen", "/work/mysrc/gen", false },
	{ "*.py", "/a/b/c.py", true },
	{ "test*.py", "/tests/helper.py", false },
	{ "/work/*.py", "/work/a/b.py", true },
	{ "[id]", "/pages/[id]/a", true },
	{ "/e?c", "/etc/passwd", true },
	{ "//work/./a//", "/work/a", true },
	{ "/work/a/../b", "/work/b", true },
	{ "/work/a/../b", "/work/a", false },
	{ "/../work", "/work", true },
	{ "/", "/", true },
	{ ".", "/work", true },
	{ "*", "/", false },
};

TEST_EACH(a_pattern_matches_at_any_depth_unless_it_starts_at_the_top, ARRAY_LEN(cases))
{
	AUTO_FREE char *pattern = pattern_normalize(cases[round].pattern, &problem);
	AUTO_FREE char *path = strdup(cases[round].path);

	REQUIRE(pattern_matches(pattern, path) == cases[round].matches);
	for (char *slash; cases[round].matches && (slash = strrchr(path, '/'));) {
		*slash = '\0';
		REQUIRE(pattern_may_match_below(pattern, path));
	}
}

TEST(an_empty_pattern_is_refused_and_does_not_stand_for_everything)
{
	const char *const *patterns = (const char *const[]){ "a", "", NULL };

	FAILS_WITH(pattern_normalize_all(&patterns, &problem), "is empty");
}

TEST(a_relative_pattern_cannot_climb)
{
	REQUIRE(!pattern_normalize("../work", &problem));
	CONTAINS(problem.text, "must start with a slash");
}
