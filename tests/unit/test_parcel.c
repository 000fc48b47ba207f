/* Parcels from a guest, and the move of what they held to its place. */
#include "test.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "merge.h"
#include "tree.h"

static uint8_t bytes[MIB];
static size_t size;

static void put(const void *data, size_t count)
{
	memcpy(bytes + size, data, count);
	size += count;
}

static void put_entry(enum parcel_kind kind, const char *name, mode_t mode, const char *contents)
{
	uint32_t length = (uint32_t)strlen(contents), end = 0;
	const struct parcel_header header = { (uint16_t)kind, (uint16_t)strlen(name), mode, length,
					      .modified_s = 1000 };

	put(&header, sizeof(header));
	put(name, header.name_size);
	if (kind == PARCEL_FILE && length)
		put(&length, sizeof(length));
	put(contents, length);
	if (kind == PARCEL_FILE)
		put(&end, sizeof(end));
}

static void enter(const char *name)
{
	put_entry(PARCEL_DIRECTORY, name, 0755, "");
}

static void leave(void)
{
	put_entry(PARCEL_END, "", 0, "");
}

/* As vmm-copy does, but for the jail. */
static int copy_out(const char *source, const char *destination, uint64_t limit_bytes)
{
	static struct parcel parcel;
	struct parcel_place place;
	struct staging staging;

	if (parcel_locate_safely(source, destination, &place, &problem) < 0)
		return -1;
	AUTO_CLOSE int stream = fd_holding(bytes, size), directory = place.directory;
	parcel = (struct parcel){ .fd = stream, .hostile = true, .limit_bytes = limit_bytes };
	lseek(stream, 0, SEEK_SET);
	SUCCEEDS(staging_make(&staging, directory, &problem));
	int result = parcel_unpack(&parcel, staging.fd, "top", &problem);
	if (result == 0)
		result = staging_merge(&staging, "top", &place, &problem);
	staging_remove(&staging);
	return result;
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
	struct stat status;

	SUCCEEDS(lstat(path, &status));
	return status.st_mode;
}

static const char *const bad_names[] = { "..", ".", "", "../escaped", "/escaped", "a/b" };

TEST_EACH(a_name_that_is_no_files_is_refused_and_nothing_is_left, ARRAY_LEN(bad_names))
{
	enter_scratch_directory();
	enter("");
	put_entry(PARCEL_FILE, "fine", 0644, "x");
	put_entry(PARCEL_FILE, bad_names[round], 0644, "x");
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
	put_entry(PARCEL_LINK, "trap", 0777, target);
	if (round)
		enter("trap");
	put_entry(PARCEL_FILE, "trap", 0644, "x");
	leave();
	leave();
	FAILS_WITH(copy_out("/out", "out", MIB), "File exists");
	REQUIRE(count_names("outside") == 0 && count_names(".") == 1);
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
	put_entry(PARCEL_FILE, "file", 0644, "theirs");
	leave();
	leave();
	FAILS_WITH(copy_out("/.", "out", MIB), "tree, which is a symbolic link");
	FAILS_WITH(copy_out("/x", "top", MIB), "top is a symbolic link");

	size = 0;
	put_entry(PARCEL_FILE, "", 0644, "theirs");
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
	enter("");
	put_entry(PARCEL_DIRECTORY, "sub", 0777, "");
	put_entry(PARCEL_FILE, "both", 06755, "new");
	put_entry(PARCEL_OTHER, "device", 0666, "");
	put_entry(PARCEL_DIRECTORY, "locked", S_ISGID, "");
	leave();
	leave();
	leave();
	SUCCEEDS(copy_out("/from/.", "out", MIB));
	ck_assert_str_eq(contents_of("out/sub/old"), "old");
	ck_assert_str_eq(contents_of("out/sub/both"), "new");
	REQUIRE(mode_of("out/sub") == (S_IFDIR | 0700) && mode_of("out/sub/locked") == S_IFDIR);
	REQUIRE(mode_of("out/sub/both") == (S_IFREG | 0755) && count_names("out/sub") == 3);
}

TEST(a_conflict_anywhere_keeps_all_of_a_copy_out)
{
	enter_scratch_directory();
	REQUIRE(mkdir("out", 0700) == 0 && mkdir("out/m", 0700) == 0);
	enter("");
	for (char name[] = "a"; name[0] <= 'z'; name[0]++)
		put_entry(PARCEL_FILE, name, 0644, "");
	leave();
	FAILS_WITH(copy_out("/.", "out", MIB), "replace m, which is a directory");
	REQUIRE(count_names("out") == 1);
}

TEST_EACH(a_copy_in_that_is_cut_anywhere_leaves_the_old_file, 2)
{
	static struct parcel parcel;

	enter_scratch_directory();
	write_file("file", "old");
	put_entry(round ? PARCEL_LINK : PARCEL_FILE, "", 0644, "new");
	for (size_t cut = 0; cut < size; cut++) {
		AUTO_CLOSE int stream = fd_holding(bytes, cut);

		parcel = (struct parcel){ .fd = stream };
		lseek(stream, 0, SEEK_SET);
		FAILS_WITH(parcel_unpack(&parcel, AT_FDCWD, "file", &problem), "cut short");
		REQUIRE(!strcmp(contents_of("file"), "old") && count_names(".") == 1);
	}
}

static size_t largest_batch;

static void note_batch(const struct parcel *parcel, const void *data, size_t count)
{
	(void)data;
	largest_batch = MAX(largest_batch, parcel->end + count);
}

TEST(small_files_go_in_batches_that_fill_a_usual_pipe_and_no_more_than_a_window)
{
	static struct parcel parcel;
	char name[16], text[4 * KIB] = "";

	enter_scratch_directory();
	memset(text, 'x', sizeof(text) - 1);
	for (int i = 0; i < 200; i++) {
		snprintf(name, sizeof(name), "%d", i);
		write_file(name, text);
	}
	AUTO_CLOSE int sink = open("/dev/null", O_WRONLY);
	parcel = (struct parcel){ .fd = sink, .observe = note_batch };
	SUCCEEDS(parcel_pack(&parcel, ".", &problem));
	REQUIRE(largest_batch > 128 * KIB && largest_batch <= 256 * KIB);
}

TEST(a_file_replaces_no_fifo_and_no_directory)
{
	enter_scratch_directory();
	REQUIRE(mkfifo("fifo", 0600) == 0 && mkdir("name", 0700) == 0);
	put_entry(PARCEL_FILE, "", 0644, "x");
	FAILS_WITH(copy_out("/name", "fifo", MIB), "a device, FIFO or socket");
	FAILS_WITH(copy_out("/name", ".", MIB), "which is a directory");
	FAILS_WITH(copy_out("/name", "absent/", MIB), "no directory absent");
}

TEST(the_limit_counts_bytes_whatever_was_promised_and_names_too)
{
	enter_scratch_directory();
	put_entry(PARCEL_FILE, "", 0644, "0123456789");
	memset(bytes + offsetof(struct parcel_header, size), 0, sizeof(uint64_t));
	FAILS_WITH(copy_out("/file", "file", 9), "passes its limit of 9 bytes");
	SUCCEEDS(copy_out("/file", "file", 10));

	size = 0;
	enter("");
	for (char name[] = "a"; name[0] <= 'z'; name[0]++)
		put_entry(PARCEL_FILE, name, 0644, "");
	leave();
	FAILS_WITH(copy_out("/tree", "tree", 25 * PARCEL_ENTRY_COST), "passes its limit");
	REQUIRE(count_names(".") == 1);
}

TEST(directories_that_nest_without_end_are_refused_and_removed)
{
	enter_scratch_directory();
	for (int i = 0; i < 10000; i++)
		put_entry(PARCEL_DIRECTORY, "d", 0, "");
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

TEST_EACH(no_damage_to_a_parcel_reaches_outside_its_destination, 4)
{
	static uint8_t sound[4 * KIB];
	unsigned accepted = 0, refused = 0;

	enter_scratch_directory();
	enter("");
	put_entry(PARCEL_LINK, "aa", 0777, "../../..");
	enter("ab");
	put_entry(PARCEL_FILE, ".a", 04755, "contents");
	put_entry(PARCEL_LINK, "a.", 0777, "..");
	leave();
	put_entry(PARCEL_OTHER, "ba", 0666, "");
	leave();
	memcpy(sound, bytes, size);
	for (int step = 0; step < 500; step++) {
		memcpy(bytes, sound, size);
		for (uint64_t count = 1 + random_below(4); count; count--)
			bytes[random_below(size)] =
				(uint8_t) "\0\1\2\3\4\xff./ab"[random_below(10)];
		bool is_accepted = copy_out("/out", "out", MIB) == 0;
		*(is_accepted ? &accepted : &refused) += 1;
		REQUIRE(count_names(".") == is_accepted);
		REQUIRE(nftw(".", check_harmless, 16, FTW_PHYS) == 0);
		SUCCEEDS(tree_remove(AT_FDCWD, "out"));
	}
	REQUIRE(accepted > 50 && refused > 50);
}
