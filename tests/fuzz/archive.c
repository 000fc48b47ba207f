/*
 * What a guest sends for a copy stays beneath its top, within its limit and free of set-id bits.
 * The checker then reads whatever has been made.
 */
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "checker.h"
#include "fd.h"
#include "fuzz.h"
#include "staging_client.h"
#include "staging_server.h"

#define LIMIT_BYTES (64 * KIB)

static uint64_t found_bytes;
static struct staging_server server;

void staging_exchange(struct staging_request *request, size_t request_bytes,
		      struct staging_reply *reply)
{
	HOLDS(staging_serve(&server, request, request_bytes, reply) == 1);
}

static void ignore(void *context, const char *text)
{
	(void)context;
	(void)text;
}

static int inspect(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	HOLDS(place->level != 1 || strcmp(path + place->base, "top") == 0);
	if (kind == FTW_NS)
		return 0;
	HOLDS(!(status->st_mode & (S_ISUID | S_ISGID)));
	HOLDS(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
	found_bytes += S_ISREG(status->st_mode) ? (uint64_t)status->st_size / status->st_nlink : 0;
	return 0;
}

void fuzz_one(struct input *input)
{
	static const struct checker_config config = { .name = "out", .logged_source = "/" };
	static struct archive_stream archive;
	AUTO_CLOSE int file = file_holding(take_rest(input)), directory = renew_scratch();
	struct staging staging = { .fd = directory, .is_probed = true };
	struct omissions omissions = { .warn = ignore };
	struct inventory_summary summary;

	memset(&archive, 0, offsetof(struct archive_stream, buffer));
	archive.fd = file;
	archive.parent = &staging_parent;
	archive.limit_bytes = LIMIT_BYTES;
	server = (struct staging_server){ &staging, &omissions, .limit_bytes = LIMIT_BYTES };
	staging_server_begin(&server);
	archive_unpack(&archive, directory, STAGING_TOP, &problem);
	found_bytes = 0;
	nftw("scratch", inspect, 16, FTW_PHYS);
	HOLDS(found_bytes <= LIMIT_BYTES);

	server.place = &(struct archive_place){ .directory = -1 };
	check_staged_tree(&config, directory, &summary, &problem);
	HOLDS(server.depth == 0);
	staging_server_end(&server);
}
