/* What a guest sends for a copy stays beneath its top, within its limit and free of set-id bits. */
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "broker.h"
#include "fd.h"
#include "fuzz.h"
#include "git_index.h"
#include "parcel.h"
#include "tree.h"

#define LIMIT_BYTES (64 * KIB)

static uint64_t found_bytes;
static int scratch;

static int remove_file(const char *path)
{
	return broker_remove(scratch, path);
}

static int link_file(const char *original, const char *path)
{
	return broker_link(scratch, original, path);
}

static void ignore_failure(const struct error *why, bool is_over_limit)
{
	(void)why;
	(void)is_over_limit;
}

static struct git_index as_index;

static void read_as_index(const struct parcel *parcel, const struct stat *file, const void *data,
			  size_t size)
{
	(void)parcel;
	(void)file;
	git_index_add(&as_index, data, size);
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
	static const struct parcel_broker broker = { remove_file, link_file, ignore_failure };
	static struct parcel parcel;
	AUTO_CLOSE int file = file_holding(take_rest(input)), directory = renew_scratch();

	memset(&parcel, 0, offsetof(struct parcel, buffer));
	parcel.fd = file;
	scratch = directory;
	parcel.broker = &broker;
	parcel.observe = read_as_index;
	git_index_begin(&as_index, GIT_SHA1_BYTES);
	parcel.limit_bytes = LIMIT_BYTES;
	parcel_unpack(&parcel, directory, "top", &problem);
	found_bytes = 0;
	nftw("scratch", inspect, 16, FTW_PHYS);
	HOLDS(found_bytes <= LIMIT_BYTES);
}
