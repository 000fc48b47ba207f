/* Whatever the unpacker and the checker ask for, and whatever is merged, stays in its place. */
#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "fuzz.h"
#include "merge.h"
#include "staging_server.h"

#define LIMIT_BYTES (64 * KIB)

/* Each side has these. The links lead to the directory that must not change. */
static const char *const names[] = { "file", "directory", "link", "file link", "new", "..", "." };

static void check_warning(void *context, const char *text)
{
	(void)context;
	HOLDS(strlen(text) < sizeof(problem.text));
}

static void check_file(const struct inventory_file *file)
{
	HOLDS(memchr(file->path, '\0', sizeof(file->path)));
}

/* Returns PARENT's new directory NAME. CHOICES swaps the kinds of its entries. */
static int make_tree(int parent, const char *name, uint64_t choices)
{
	WORKS(mkdirat(parent, name, 0700));
	int fd = tree_open(parent, name);

	close(openat(fd, names[choices % 4], O_WRONLY | O_CREAT, 0600));
	WORKS(mkdirat(fd, names[(choices + 1) % 4], 0500));
	WORKS(symlinkat("../../outside", fd, names[(choices + 2) % 4]));
	WORKS(symlinkat("../../outside/file", fd, names[(choices + 3) % 4]));
	return fd;
}

static struct stat status_of(int parent, const char *name)
{
	struct stat status;

	WORKS(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW));
	return status;
}

static unsigned count_names(int parent, const char *name)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(parent, name);
	unsigned count = 0;

	while (tree_next(listing))
		count++;
	return count;
}

static void serve(struct staging_server *server, struct input *input)
{
	static struct staging_request request;
	struct staging_reply reply;
	int result = 1;

	staging_server_begin(server);
	while (input->left && result > 0) {
		request.kind = (uint32_t)take_below(input, STAGING_CHECKED + 2);
		request.number = take_number(input);
		uint64_t name = take_below(input, ARRAY_LEN(names) + 1);
		if (name < ARRAY_LEN(names))
			snprintf(request.name, sizeof(request.name), "%s", names[name]);
		else
			take_into(input, request.name, sizeof(request.name));
		struct iovec payload = take_piece(input);
		memcpy(request.data, payload.iov_base, payload.iov_len);
		result = staging_serve(server, &request, STAGING_HEADER_BYTES + payload.iov_len,
				       &reply);
	}
	if (result == 0 && request.kind == STAGING_UNPACKED)
		HOLDS(request.unpacked.outcome <= UNPACK_FAILED &&
		      memchr(request.unpacked.text, '\0', sizeof(request.unpacked.text)));
	staging_server_end(server);
}

void fuzz_one(struct input *input)
{
	static struct staging_server server;
	uint64_t choices = take(input, 1);
	AUTO_CLOSE int scratch = renew_scratch(), outside = make_tree(scratch, "outside", 0);
	AUTO_CLOSE int inner = make_tree(scratch, "staging", 0),
		       home = make_tree(scratch, "home", 0);
	struct staging staging = { .fd = inner };
	struct archive_place place = { home, .name = "out" };
	struct omissions omissions = { .warn = check_warning };

	close(make_tree(inner, STAGING_TOP, 0));
	close(make_tree(home, place.name, choices));
	server = (struct staging_server){ &staging, &omissions, LIMIT_BYTES,
					  .list_file = check_file };
	serve(&server, input);
	server.place = &place;
	serve(&server, input);
	merge(inner, &place, &omissions, &problem);

	HOLDS(count_names(outside, ".") == 4 && count_names(outside, "directory") == 0);
	HOLDS(count_names(home, ".") == 5 && count_names(scratch, ".") == 3);
	for (int i = 0; i < 2; i++) {
		struct stat file = status_of(i ? home : outside, "file");

		HOLDS(file.st_size == 0 && file.st_nlink == 1 && file.st_mode == (S_IFREG | 0600));
		HOLDS(status_of(i ? home : outside, "directory").st_mode == (S_IFDIR | 0500));
	}
}
