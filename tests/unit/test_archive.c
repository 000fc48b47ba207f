/* Archives from a guest, and the move of what they held to its place. */
#include "test.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checker.h"
#include "destination.h"
#include "fd.h"
#include "merge.h"
#include "staging_client.h"
#include "staging_server.h"
#include "text.h"
#include "tree.h"

static uint8_t bytes[MIB];
static size_t size;

static void put(const void *data, size_t count)
{
	memcpy(bytes + size, data, count);
	size += count;
}

static void put_entry(enum archive_kind kind, const char *name, mode_t mode, const char *contents)
{
	uint32_t length = (uint32_t)strlen(contents), end = 0;
	const struct archive_header header = { (uint16_t)kind, (uint16_t)strlen(name), mode, length,
					       .modified_s = 1000 };

	put(&header, sizeof(header));
	put(name, header.name_size);
	if (kind == ARCHIVE_FILE && length)
		put(&length, sizeof(length));
	put(contents, length);
	if (kind == ARCHIVE_FILE)
		put(&end, sizeof(end));
}

static void enter(const char *name)
{
	put_entry(ARCHIVE_DIRECTORY, name, 0755, "");
}

static void leave(void)
{
	put_entry(ARCHIVE_END, "", 0, "");
}

static struct omissions omissions;
static struct staging_server server;
static char warnings[16 * KIB];
static bool is_verbatim, fills_holes;
static uint64_t skipped_before;

static void warn(void *context, const char *text)
{
	(void)context;
	text_append(warnings, sizeof(warnings), "%s\n", text);
}

void staging_exchange(struct staging_request *request, size_t request_bytes,
		      struct staging_reply *reply)
{
	REQUIRE(staging_serve(&server, request, request_bytes, reply) == 1);
}

/* As vmm-copy does, but for the jails. */
static int copy_out(const char *source, const char *destination, uint64_t limit_bytes)
{
	static struct archive_stream archive;
	static struct archive_place place;
	static struct staging staging;
	struct inventory_summary summary;

	if (archive_locate_safely(source, destination, &place, &problem) < 0)
		return -1;
	AUTO_CLOSE int stream = fd_holding(bytes, size), directory = place.directory;
	struct checker_config config = { is_verbatim, place.needs_directory, .logged_source = "/" };
	snprintf(config.source, sizeof(config.source), "%s", source);
	lseek(stream, 0, SEEK_SET);
	omissions = (struct omissions){ .warn = warn };
	SUCCEEDS(staging_make(&staging, directory, &problem));
	staging.is_probed = fills_holes;
	warnings[0] = '\0';
	archive = (struct archive_stream){ .fd = stream,
					   .parent = &staging_parent,
					   .limit_bytes = limit_bytes,
					   .skipped_bytes = skipped_before };
	archive_name_top(&archive, source);
	server = (struct staging_server){ &staging, &omissions, .limit_bytes = limit_bytes };
	staging_server_begin(&server);
	bool has_failed = archive_unpack(&archive, staging.fd, STAGING_TOP, &problem) < 0;
	staging_server_end(&server);
	server.place = &place;
	staging_server_begin(&server);
	has_failed = has_failed ||
		     destination_describe(&place, staging.name, &config, &problem) < 0 ||
		     check_staged_tree(&config, staging.fd, &summary, &problem) < 0 ||
		     merge(staging.fd, &place, &omissions, &problem) < 0;
	staging_server_end(&server);
	staging_remove(&staging);
	return has_failed ? -1 : omissions_conclude(&omissions, &problem);
}

/* Replaces the archive by one of PATH. */
static void pack(const char *path, bool is_plain)
{
	static struct archive_stream archive;
	AUTO_CLOSE int stream = fd_holding("", 0);

	archive = (struct archive_stream){ .fd = stream, .is_plain = is_plain };
	SUCCEEDS(archive_pack(&archive, path, &problem));
	size = (size_t)fd_read_at(stream, bytes, sizeof(bytes), 0);
	REQUIRE(size < sizeof(bytes));
}

/* As the agent does. */
static int copy_in(const char *name)
{
	static struct archive_stream archive;
	AUTO_CLOSE int stream = fd_holding(bytes, size);

	archive = (struct archive_stream){ .fd = stream };
	lseek(stream, 0, SEEK_SET);
	return archive_unpack(&archive, AT_FDCWD, name, &problem) < 0
		       ? -1
		       : failures_check(&archive.failures, &problem);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	SUCCEEDS(lstat(path, &status));
	return status;
}

static size_t count_names(const char *path)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(AT_FDCWD, path);
	size_t count = 0;

	REQUIRE(listing);
	while (tree_next(listing))
		count++;
	return count;
}

static const char *contents_of(const char *path)
{
	static char text[64];

	SUCCEEDS(file_read_text(path, text, sizeof(text)));
	return text;
}

static mode_t mode_of(const char *path)
{
	return status_of(path).st_mode;
}

static const char *const bad_names[] = { "..", ".", "", "../escaped", "/escaped", "a/b" };

TEST_EACH(a_name_that_is_no_files_is_refused_and_nothing_is_left, ARRAY_LEN(bad_names))
{
	enter_scratch_directory();
	enter("");
	put_entry(ARCHIVE_FILE, "fine", 0644, "x");
	put_entry(ARCHIVE_FILE, bad_names[round], 0644, "x");
	leave();
	FAILS_WITH(copy_out("/out", "out", MIB), "a name that is no file's");
	REQUIRE(count_names(".") == 0);
}

TEST_EACH(a_link_is_not_followed_by_a_later_entry_of_its_name, 2)
{
	char target[PATH_MAX];

	enter_scratch_directory();
	SUCCEEDS(mkdir("outside", 0755));
	REQUIRE(realpath("outside", target));
	enter("");
	put_entry(ARCHIVE_LINK, "trap", 0777, target);
	if (round)
		enter("trap");
	put_entry(ARCHIVE_FILE, "trap", 0644, "x");
	leave();
	leave();
	FAILS_WITH(copy_out("/out", "out", MIB), "File exists");
	REQUIRE(count_names("outside") == 0 && count_names("out") == 0);
}

TEST(a_link_from_an_earlier_copy_is_not_followed)
{
	enter_scratch_directory();
	REQUIRE(mkdir("outside", 0755) == 0 && mkdir("out", 0755) == 0);
	write_file("outside/file", "mine");
	REQUIRE(symlink("../outside", "out/tree") == 0 && symlink("outside", "top") == 0 &&
		symlink("../outside/file", "out/file") == 0);
	enter("");
	enter("tree");
	put_entry(ARCHIVE_FILE, "file", 0644, "theirs");
	leave();
	leave();
	FAILS_WITH(copy_out("/.", "out", MIB), "tree, which is a symbolic link");
	FAILS_WITH(copy_out("/x", "top", MIB), "top is a symbolic link");

	size = 0;
	put_entry(ARCHIVE_FILE, "", 0644, "theirs");
	SUCCEEDS(copy_out("/file", "out", MIB));
	REQUIRE(S_ISREG(mode_of("out/file")) && count_names("outside") == 1);
	ck_assert_str_eq(contents_of("outside/file"), "mine");
}

TEST(a_tree_is_merged_into_one_that_is_there_which_keeps_its_mode)
{
	enter_scratch_directory();
	REQUIRE(mkdir("out", 0700) == 0 && mkdir("out/sub", 0700) == 0);
	write_file("out/sub/old", "old");
	write_file("out/sub/both", "old");
	SUCCEEDS(chmod("out/sub/both", 0600));
	enter("");
	put_entry(ARCHIVE_DIRECTORY, "sub", 0777, "");
	put_entry(ARCHIVE_FILE, "both", 06755, "new");
	put_entry(ARCHIVE_FILE, "fresh", 06755, "new");
	put_entry(ARCHIVE_OTHER, "device", 0666, "");
	put_entry(ARCHIVE_DIRECTORY, "locked", S_ISGID, "");
	leave();
	leave();
	leave();
	SUCCEEDS(copy_out("/from/.", "out", MIB));
	ck_assert_str_eq(contents_of("out/sub/old"), "old");
	ck_assert_str_eq(contents_of("out/sub/both"), "new");
	REQUIRE(mode_of("out/sub") == (S_IFDIR | 0700) && mode_of("out/sub/locked") == S_IFDIR);
	REQUIRE(mode_of("out/sub/both") == (S_IFREG | 0600) && count_names("out/sub") == 4);
	REQUIRE(mode_of("out/sub/fresh") == (S_IFREG | 0755));
}

TEST_EACH(a_conflict_is_named_and_all_else_is_delivered, 2)
{
	enter_scratch_directory();
	REQUIRE(mkdir("out", 0700) == 0 && mkdir("out/m", 0700) == 0);
	enter("");
	for (char name[] = "a"; name[0] <= 'z'; name[0]++)
		put_entry(ARCHIVE_FILE, name, 0644, "");
	leave();
	if (round)
		FAILS_WITH(copy_in("out"), "/m: Is a directory");
	else
		FAILS_WITH(copy_out("/.", "out", MIB), "replace m, which is a directory");
	REQUIRE(count_names("out") == 26 && S_ISDIR(mode_of("out/m")));
}

TEST_EACH(a_copy_in_that_is_cut_anywhere_leaves_the_old_file, 2)
{
	static struct archive_stream archive;

	enter_scratch_directory();
	write_file("file", "old");
	put_entry(round ? ARCHIVE_LINK : ARCHIVE_FILE, "", 0644, "new");
	for (size_t cut = 0; cut < size; cut++) {
		AUTO_CLOSE int stream = fd_holding(bytes, cut);

		archive = (struct archive_stream){ .fd = stream };
		lseek(stream, 0, SEEK_SET);
		FAILS_WITH(archive_unpack(&archive, AT_FDCWD, "file", &problem), "cut short");
		REQUIRE(!strcmp(contents_of("file"), "old") && count_names(".") == 1);
	}
}

static size_t largest_batch;

static void note_batch(const struct archive_stream *archive, const struct stat *file,
		       const void *data, size_t count)
{
	(void)file;
	(void)data;
	largest_batch = MAX(largest_batch, archive->end + count);
}

TEST(small_files_go_in_batches_that_fill_a_usual_pipe_and_no_more_than_a_window)
{
	static struct archive_stream archive;
	char name[16], text[4 * KIB] = "";

	enter_scratch_directory();
	memset(text, 'x', sizeof(text) - 1);
	for (int i = 0; i < 200; i++) {
		snprintf(name, sizeof(name), "%d", i);
		write_file(name, text);
	}
	AUTO_CLOSE int sink = open("/dev/null", O_WRONLY);
	archive = (struct archive_stream){ .fd = sink, .observe = note_batch };
	SUCCEEDS(archive_pack(&archive, ".", &problem));
	REQUIRE(largest_batch > 128 * KIB && largest_batch <= 256 * KIB);
}

TEST(a_file_replaces_no_fifo_and_no_directory)
{
	enter_scratch_directory();
	REQUIRE(mkfifo("fifo", 0600) == 0 && mkdir("name", 0700) == 0);
	put_entry(ARCHIVE_FILE, "", 0644, "x");
	FAILS_WITH(copy_out("/name", "fifo", MIB), "a device, FIFO or socket");
	FAILS_WITH(copy_out("/name", ".", MIB), "which is a directory");
	FAILS_WITH(copy_out("/name", "absent/", MIB), "no directory absent");
}

TEST(the_limit_counts_bytes_whatever_was_promised_and_names_too)
{
	enter_scratch_directory();
	put_entry(ARCHIVE_FILE, "", 0644, "0123456789");
	memset(bytes + offsetof(struct archive_header, size), 0, sizeof(uint64_t));
	FAILS_WITH(copy_out("/file", "file", 9), "passes its limit of 9 bytes");
	SUCCEEDS(copy_out("/file", "file", 10));

	size = 0;
	enter("");
	for (char name[] = "a"; name[0] <= 'z'; name[0]++)
		put_entry(ARCHIVE_FILE, name, 0644, "");
	leave();
	FAILS_WITH(copy_out("/tree", "tree", 25 * ARCHIVE_COST_PER_ENTRY), "at /tree/z; see");
	REQUIRE(count_names("tree") == 25);
}

TEST(a_file_that_passes_the_limit_is_taken_back_and_leaves_its_room_to_the_next)
{
	enter_scratch_directory();
	enter("");
	put_entry(ARCHIVE_FILE, "large", 0644, "0123456789");
	size -= sizeof(uint32_t);
	put(&(uint32_t){ 4 * KIB + 1 }, sizeof(uint32_t));
	size += 4 * KIB + 1;
	memset(bytes + size - 4 * KIB - 1, 'x', 4 * KIB + 1);
	put(&(uint32_t){ 0 }, sizeof(uint32_t));
	put_entry(ARCHIVE_FILE, "small", 0644, "0123456789");
	leave();
	FAILS_WITH(copy_out("/tree", "tree", 2 * ARCHIVE_COST_PER_ENTRY + 10), "at /tree/large");
	REQUIRE(count_names("tree") == 1 && status_of("tree/small").st_size == 10);

	skipped_before = ARCHIVE_MAX_SKIPPED_BYTES;
	FAILS_WITH(copy_out("/tree", "again", 2 * ARCHIVE_COST_PER_ENTRY + 10), "was given up");
}

static void make_sparse(const char *path, off_t middle, off_t end)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0644);

	REQUIRE(pwrite(fd, "start", 5, 0) == 5 && pwrite(fd, "middle", 6, middle) == 6);
	SUCCEEDS(ftruncate(fd, end));
}

static void require_sparse(const char *path, off_t middle, off_t end)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	char text[8];

	REQUIRE(pread(fd, text, 8, middle - 1) == 8 && !memcmp(text, "\0middle", 8));
	REQUIRE(status_of(path).st_size == end && status_of(path).st_blocks < 100);
	ck_assert_str_eq(contents_of(path), "start");
}

TEST_EACH(holes_and_hard_links_are_kept_and_cost_nothing, 2)
{
	enter_scratch_directory();
	REQUIRE(mkdir("tree", 0755) == 0 && mkdir("tree/sub", 0755) == 0);
	make_sparse("tree/sub/a", 3 * GIB + 7, 5 * GIB);
	REQUIRE(link("tree/sub/a", "tree/b") == 0 && link("tree/b", "tree/c") == 0);
	SUCCEEDS(chmod("tree/sub", 0555));
	pack("tree", false);
	for (int i = 0; i < 2; i++)
		SUCCEEDS(round ? copy_in("out") : copy_out("/tree/.", "out", 64 * KIB));
	require_sparse("out/c", 3 * GIB + 7, 5 * GIB);
	REQUIRE(status_of("out/sub/a").st_nlink == 3 && count_names("out") == 3);
}

TEST(the_zeros_of_an_old_agent_become_holes)
{
	enter_scratch_directory();
	make_sparse("file", 300001, 900000);
	pack("file", true);
	REQUIRE(size > 900000);
	SUCCEEDS(copy_out("/file", "out", 64 * KIB));
	require_sparse("out", 300001, 900000);
}

TEST(a_hole_counts_where_it_saves_nothing)
{
	enter_scratch_directory();
	put_entry(ARCHIVE_SPARSE_FILE, "", 0644, "");
	for (int i = 0; i < 100; i++) {
		put(&(uint32_t){ ARCHIVE_HOLE }, sizeof(uint32_t));
		put(&(uint64_t){ 4 * KIB - 1 }, sizeof(uint64_t));
		put("\1\0\0\0!", 5);
	}
	put("\0\0\0", 4);
	FAILS_WITH(copy_out("/file", "out", 64 * KIB), "passes its limit");

	make_sparse("file", MIB, GIB);
	pack("file", false);
	fills_holes = true;
	FAILS_WITH(copy_out("/file", "out", 64 * KIB), "passes its limit");
	REQUIRE(count_names(".") == 1);
}

static const char *const bad_originals[] = { "/../../../mine", "/up/mine", "/link", "/..", "/" };

TEST_EACH(a_hard_link_reaches_nothing_but_a_file_of_the_copy, ARRAY_LEN(bad_originals))
{
	enter_scratch_directory();
	write_file("mine", "mine");
	enter("");
	put_entry(ARCHIVE_LINK, "up", 0777, "../../..");
	put_entry(ARCHIVE_LINK, "link", 0777, "../../../mine");
	put_entry(ARCHIVE_HARD_LINK, "stolen", 0644, bad_originals[round]);
	leave();
	FAILS_WITH(copy_out("/tree", "out", MIB), "cannot make the hard link /tree/stolen");
	REQUIRE(count_names("out") == 0 && status_of("mine").st_nlink == 1);
}

TEST(a_link_does_not_lead_to_what_is_already_at_the_destination)
{
	static const char *const targets[] = { "secret", "keys", "keys/id", "theirs/id", "." };
	char name[] = "0";

	enter_scratch_directory();
	REQUIRE(mkdir("keys", 0700) == 0 && symlink("keys", "theirs") == 0);
	write_file("secret", "mine");
	write_file("keys/id", "mine");
	enter("");
	enter("keys");
	put_entry(ARCHIVE_LINK, "id", 0777, "/absent");
	leave();
	enter("theirs");
	put_entry(ARCHIVE_FILE, "id", 0644, "");
	leave();
	FOR_EACH (target, targets) {
		put_entry(ARCHIVE_LINK, name, 0777, *target);
		name[0]++;
	}
	leave();
	FAILS_WITH(copy_out("/tree/.", ".", MIB), "replace theirs, which is a symbolic link");
	REQUIRE(count_names(".") == 3 && omissions.withheld == 6);
	CONTAINS(warnings, "/tree/./3 is left out");
	ck_assert_str_eq(contents_of("keys/id"), "mine");
}

/* Links that take more lookups than a copy is allowed. */
static void put_costly_links(void)
{
	char name[NAME_MAX + 1] = "", target[1001] = "";
	const int depth = 15;

	memset(name, 'x', NAME_MAX);
	while (strlen(target) < sizeof(target) - 1)
		text_append(target, sizeof(target), "./");
	for (int i = 0; i < depth; i++)
		enter(name);
	for (int i = 0; i < 200; i++) {
		snprintf(name, sizeof(name), "%d", i);
		put_entry(ARCHIVE_LINK, name, 0777, target);
	}
	for (int i = 0; i < depth; i++)
		leave();
}

/* There are many, since a directory is listed in no set order. */
TEST_EACH(a_link_does_not_lead_through_one_that_is_left_out_to_the_users_own, 2)
{
	const char *const letters = "abcdefghijklmnopqrstuvwxyz";

	enter_scratch_directory();
	REQUIRE(mkdir("keys", 0700) == 0 && mkdir("out", 0700) == 0 && mkdir("out/d", 0700) == 0);
	write_file("keys/id", "mine");
	if (!round)
		write_file("out/d/other", "mine");
	enter("");
	enter("d");
	put_entry(ARCHIVE_FILE, "id", 0644, "");
	leave();
	for (const char *letter = letters; *letter; letter++)
		put_entry(ARCHIVE_LINK, (char[]){ *letter, '0', 0 }, 0777,
			  (char[]){ *letter, '1', '/', 'i', 'd', 0 });
	if (round)
		put_costly_links();
	for (const char *letter = letters; *letter; letter++) {
		SUCCEEDS(symlink("../keys", (char[]){ 'o', 'u', 't', '/', *letter, '1', 0 }));
		put_entry(ARCHIVE_LINK, (char[]){ *letter, '1', 0 }, 0777, "d");
	}
	leave();
	SUCCEEDS(copy_out("/tree/.", "out", GIB));
	ck_assert_uint_eq(count_names("out"), strlen(letters) + (round ? 2 : 1));
}

TEST(a_link_to_a_directory_of_the_copy_comes_out_each_time)
{
	enter_scratch_directory();
	enter("");
	put_entry(ARCHIVE_LINK, "lib64", 0777, "lib");
	enter("lib");
	put_entry(ARCHIVE_FILE, "a.1", 0644, "a");
	put_entry(ARCHIVE_LINK, "a", 0777, "../lib64/a.1");
	leave();
	leave();
	for (int i = 0; i < 2; i++) {
		SUCCEEDS(copy_out("/tree/.", "out", MIB));
		ck_assert_str_eq(warnings, "");
		ck_assert_str_eq(contents_of("out/lib64/a"), "a");
	}
}

TEST(the_next_copy_removes_what_a_killed_one_has_left_but_not_what_is_in_use)
{
	struct staging killed, busy;

	enter_scratch_directory();
	AUTO_CLOSE int here = tree_open(AT_FDCWD, ".");
	SUCCEEDS(staging_make(&busy, here, &problem));
	SUCCEEDS(staging_make(&killed, here, &problem));
	REQUIRE(kill(killed.cleaner, SIGKILL) == 0 && waitpid(killed.cleaner, NULL, 0) > 0);
	close(killed.fd);
	REQUIRE(count_names(busy.name) == 2);
	put_entry(ARCHIVE_FILE, "", 0644, "x");
	SUCCEEDS(copy_out("/file", ".", MIB));
	REQUIRE(count_names(".") == 2 && count_names(busy.name) == 1);
	SUCCEEDS(mkdirat(busy.fd, "still usable", 0700));

	close(busy.fd);
	REQUIRE(waitpid(busy.cleaner, NULL, 0) > 0 && count_names(".") == 1);
}

TEST(a_copy_is_not_merged_into_its_own_staging_directory_nor_stopped_by_a_file_of_that_name)
{
	struct staging staging;

	enter_scratch_directory();
	AUTO_CLOSE int here = tree_open(AT_FDCWD, ".");
	SUCCEEDS(staging_make(&staging, here, &problem));
	staging_remove(&staging);
	enter("");
	enter(staging.name);
	put_entry(ARCHIVE_FILE, "planted", 0644, "x");
	leave();
	leave();
	FAILS_WITH(copy_out("/tree/.", ".", MIB), "cannot copy into .vmm-cp-");
	REQUIRE(count_names(".") == 0);

	write_file(staging.name, "mine");
	SUCCEEDS(copy_out("/tree", "out", MIB));
	REQUIRE(count_names(".") == 2 && !strcmp(contents_of(staging.name), "mine"));
}

TEST(entries_that_their_owner_may_not_read_are_checked_and_keep_their_modes_and_times)
{
	enter_scratch_directory();
	enter("");
	put_entry(ARCHIVE_DIRECTORY, "closed", 0, "");
	put_entry(ARCHIVE_FILE, "file", 0, "x");
	put_entry(ARCHIVE_LINK, "link", 0777, "/etc/passwd");
	leave();
	leave();
	for (int i = 0; i < 2; i++) {
		SUCCEEDS(copy_out("/tree/.", "out", MIB));
		REQUIRE(mode_of("out/closed") == S_IFDIR);
		REQUIRE(i || status_of("out/closed").st_mtime == 1000);
	}
	SUCCEEDS(chmod("out/closed", 0700));
	REQUIRE(count_names("out/closed") == 1 && mode_of("out/closed/file") == S_IFREG);
	REQUIRE(status_of("out/closed/file").st_atime == 0);
}

TEST(the_deepest_tree_is_merged_within_the_usual_limit_of_descriptors)
{
	struct rlimit limit;

	enter_scratch_directory();
	SUCCEEDS(getrlimit(RLIMIT_NOFILE, &limit));
	/* Here the checker shares the process, and it holds one more for each level. */
	SUCCEEDS(setrlimit(RLIMIT_NOFILE,
			   &(struct rlimit){ 1024 + TREE_MAX_DEPTH, limit.rlim_max }));
	for (int i = 0; i < TREE_MAX_DEPTH; i++)
		enter("d");
	for (int i = 0; i < TREE_MAX_DEPTH; i++)
		leave();
	for (int i = 0; i < 2; i++)
		SUCCEEDS(copy_out("/tree/.", "out", GIB));
}

TEST(directories_that_nest_without_end_are_refused_and_removed)
{
	enter_scratch_directory();
	for (int i = 0; i < 10000; i++)
		put_entry(ARCHIVE_DIRECTORY, "d", 0, "");
	FAILS_WITH(copy_out("/tree", "tree", GIB), "nested too deep");
	REQUIRE(count_names(".") == 0);
}

static int check_harmless(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)path;
	(void)kind;
	(void)place;
	return status->st_mode & (S_ISUID | S_ISGID) ||
	       !(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
}

TEST_EACH(no_damage_to_an_archive_reaches_outside_its_destination, 4)
{
	static uint8_t sound[4 * KIB];
	unsigned accepted = 0, refused = 0;

	is_verbatim = round % 2;
	enter_scratch_directory();
	enter("");
	put_entry(ARCHIVE_LINK, "aa", 0777, "../../..");
	enter("ab");
	put_entry(ARCHIVE_FILE, ".a", 04755, "contents");
	put_entry(ARCHIVE_LINK, "a.", 0777, "..");
	leave();
	put_entry(ARCHIVE_OTHER, "ba", 0666, "");
	leave();
	memcpy(sound, bytes, size);
	for (int step = 0; step < 500; step++) {
		memcpy(bytes, sound, size);
		for (uint64_t count = 1 + random_below(4); count; count--)
			bytes[random_below(size)] =
				(uint8_t) "\0\1\2\3\4\xff./ab"[random_below(10)];
		bool is_accepted = copy_out("/out", "out", MIB) == 0;
		*(is_accepted ? &accepted : &refused) += 1;
		REQUIRE(count_names(".") == (is_accepted || faccessat(AT_FDCWD, "out", F_OK,
								      AT_SYMLINK_NOFOLLOW) == 0));
		REQUIRE(nftw(".", check_harmless, 16, FTW_PHYS) == 0);
		SUCCEEDS(tree_remove(AT_FDCWD, "out"));
	}
	REQUIRE(accepted > 50 && refused > 50);
}
