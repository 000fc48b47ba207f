/* Which links, and which of Git's files, may come out of a guest. */
#include "test.h"

#include <sys/stat.h>

#include "git_files.h"
#include "git_index.h"
#include "links.h"

/* A name that ends with a slash is a directory, with "!/" a repository, and with "@" a link. */
static enum git_role role_of(const char *path)
{
	AUTO_FREE char *copy = strdup(path);
	enum git_role role = GIT_OUTSIDE;
	char *rest = copy;

	for (char *name; (name = strsep(&rest, "/")) && name[0];) {
		mode_t mode = rest ? S_IFDIR : strchr(name, '@') ? S_IFLNK : S_IFREG;
		bool is_repository = strchr(name, '!');

		name[strcspn(name, "!@")] = '\0';
		role = git_role_of(role, name, mode, is_repository);
	}
	return role;
}

static const char *const control_files[] = {
	".git",
	"a/.git@",
	".git/config",
	".git/CONFIG",
	".git/config.worktree",
	".git/commondir",
	".git/hooks/",
	".git/hooks/refs/x",
	".git/HEAD@",
	".git/objects@",
	".git/refs/heads/main@",
	".git/info/attributes",
	".git/objects/info/alternates",
	".git/objects/INFO/alternates",
	".git/objects/info/http-alternates",
	".git/rebase-merge/git-rebase-todo",
	".git/sequencer/todo",
	".git/worktrees/a/HEAD",
	".git/remotes/origin",
	".git/modules/a/config",
	".git/modules/a/b!/config",
	".git/modules/a!/modules/b!/hooks/x",
	".git/logs!/config",
	".git/refs/.git/HEAD",
	".git/new-in-a-later-git",
	"bare!/config",
	".GIT/HEAD",
	".git. ./HEAD",
	"GIT~1/HEAD",
	".git::$INDEX_ALLOCATION/HEAD",
	"a\\.git\\config",
	".g\u200cit\ufeff/HEAD",
};

TEST_EACH(what_can_steer_git_is_a_control_file, ARRAY_LEN(control_files))
{
	REQUIRE(role_of(control_files[round]) == GIT_CONTROL);
}

static const char *const harmless_files[] = {
	"config",
	"hooks/pre-commit",
	".gitignore",
	".github/config",
	"a.git/config",
	"git~2",
	".g\xffit",
	".git/",
	".git/HEAD",
	".git/ORIG_HEAD",
	".git/index",
	".git/sharedindex.12ab",
	".git/refs/heads/config",
	".git/logs/refs/heads/hooks/a",
	".git/objects/0f/12",
	".git/objects/pack/a.pack",
	".git/info/exclude",
	".git/modules/a/b!/objects/0f/12",
	"bare!/packed-refs",
};

TEST_EACH(history_and_working_files_are_no_control_files, ARRAY_LEN(harmless_files))
{
	REQUIRE(role_of(harmless_files[round]) != GIT_CONTROL);
}

static bool is_listed(void *names, const char *name)
{
	return strstr(names, name);
}

TEST(a_repository_is_known_by_its_entries)
{
	REQUIRE(git_is_repository(is_listed, (char[]){ "HEAD objects refs" }));
	REQUIRE(git_is_repository(is_listed, (char[]){ "HEAD commondir" }));
	REQUIRE(!git_is_repository(is_listed, (char[]){ "HEAD refs config" }));
	REQUIRE(!git_is_repository(is_listed, (char[]){ "objects refs commondir" }));
	REQUIRE(git_is_signature("head") && !git_is_signature("header"));
}

/* An index of version 2 with one entry, given a byte at a time. */
static bool is_safe_index(const char *path, size_t claimed_length, const char *extensions)
{
	static struct git_index index;
	uint8_t bytes[256] = "DIRC\0\0\0\2\0\0\0\1";
	size_t size = 12 + align_up(62 + strlen(path) + 1, 8);

	bytes[12 + 61] = (uint8_t)claimed_length;
	memcpy(bytes + 12 + 62, path, strlen(path) + 1);
	memcpy(bytes + size, extensions, strlen(extensions) + 1);
	git_index_begin(&index, GIT_SHA1_BYTES);
	for (size_t i = 0; i < size + 52; i++)
		git_index_add(&index, bytes + i, 1);
	return git_index_is_safe(&index);
}

TEST(an_index_is_safe_only_if_git_can_find_no_path_in_it_that_leaves_the_working_tree)
{
	static const char *const paths[] = { ".git/config", "a/.GIT/x", "../a", "a/../../b", "/a" };

	REQUIRE(is_safe_index("a/.gitignore", 12, "TREE"));
	FOR_EACH (path, paths)
		REQUIRE(!is_safe_index(*path, strlen(*path), ""));
	REQUIRE(!is_safe_index("a/..b", 4, "") && !is_safe_index("a", 1, "EOIE"));
}

static enum link_entry look_up(void *tested, const char *path, char target[PATH_MAX])
{
	const struct {
		const char *path;
		enum link_entry entry;
		const char *target;
	} tree[] = {
		{ "", LINK_TO_DIRECTORY, "" },	   { "file", LINK_TO_FILE, "" },
		{ "a", LINK_TO_DIRECTORY, "" },	   { "a/file", LINK_TO_FILE, "" },
		{ "a/up", LINK_TO_LINK, ".." },	   { "a/out", LINK_TO_LINK, "../.." },
		{ "a/root", LINK_TO_LINK, "/" },   { "a/tested", LINK_TO_LINK, tested },
		{ ".git", LINK_TO_DIRECTORY, "" }, { "mine", LINK_TO_SHARED_DIRECTORY, "" },
		{ "mine/file", LINK_TO_FILE, "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(tree); i++)
		if (!strcmp(tree[i].path, path)) {
			snprintf(target, PATH_MAX, "%s", tree[i].target);
			return tree[i].entry;
		}
	return LINK_TO_NOTHING;
}

static char inside[][16] = { "file", "./file", "../file",      ".",
			     "..",   "..//a/", "up/a/up/file", "../mine/file" };
static char outside[][16] = { "/file", "../..",	  "../../a", "up/..",	     "up/../file",
			      "out",   "root",	  "out/a",   "absent",	     "tested",
			      "file/", "../.git", "../mine", "../a/../file", "" };

TEST_EACH(a_link_that_resolves_in_the_tree_stays_inside, ARRAY_LEN(inside))
{
	REQUIRE(link_stays_inside("a/tested", look_up, inside[round]));
}

TEST_EACH(a_link_that_leaves_or_could_be_made_to_does_not_stay_inside, ARRAY_LEN(outside))
{
	REQUIRE(!link_stays_inside("a/tested", look_up, outside[round]));
}
