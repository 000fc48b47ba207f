/*
 * Patterns that choose paths in a tree, as `diff` and `--exclude` take them.
 *
 * One that starts with "/" or "./" matches from the top of the tree, and any other at any depth.
 * It stands for the paths that it spells or matches as fnmatch() does, and for all below them. A
 * "*" also matches slashes, unless the pattern is a bare name.
 */
#pragma once

#include "error.h"

/*
 * Returns PATTERN without "." and "..", and without doubled and trailing slashes, to be freed. One
 * that matches from the top then starts with a slash, or is empty if it is the top itself.
 */
char *pattern_normalize(const char *pattern, struct error *err);

/* Replaces a list, which may be NULL, by a normalized one that lasts as long as the process. */
int pattern_normalize_all(const char *const **patterns, struct error *err);

/* These take normalized patterns. A PATH is "/a/b", and the top is "/" or empty. */
bool pattern_matches(const char *pattern, const char *path);
bool pattern_matches_any(const char *const *patterns, const char *path);

/* Whether the pattern matches only from the top of the tree. */
bool pattern_is_anchored(const char *pattern);

/* Returns false only if PATTERN can match nothing at or below DIRECTORY. The top is "". */
bool pattern_may_match_below(const char *pattern, const char *directory);

/* Whether PATH is DIRECTORY or is below it. Neither is a pattern. */
bool path_is_within(const char *path, const char *directory);
