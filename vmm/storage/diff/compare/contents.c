/* Reads, compares and hashes the contents of files. */
#include <openssl/evp.h>
#include <string.h>

#include "file.h"

#define STEP_BYTES (128 * KIB)

static const EVP_MD *hashes[2];

/* The part of a file from an offset up to the next start or end of a run. */
struct stretch {
	bool is_hole;
	uint64_t from, size;
};

static struct stretch locate(const struct file *file, uint64_t offset)
{
	size_t low = 0, high = file->run_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (file->runs[middle].at + file->runs[middle].size <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == file->run_count)
		return (struct stretch){ !file->inside, .size = file->size - offset };
	const struct run *run = &file->runs[low];
	return offset < run->at ? (struct stretch){ true, .size = run->at - offset }
				: (struct stretch){ false, run->from + (offset - run->at),
						    run->size - (offset - run->at) };
}

void contents_read(const struct file *file, uint64_t offset, void *data, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		struct stretch stretch = locate(file, offset + done);
		char *out = (char *)data + done;

		step = MIN(stretch.size, size - done);
		if (file->inside)
			memcpy(out, file->inside + offset + done, step);
		else if (stretch.is_hole)
			memset(out, 0, step);
		else if (view_read(&file->side->view, stretch.from, out, step) < 0)
			send_failure("the host cannot read the disk");
	}
}

uint64_t contents_find(const struct file *file, uint64_t offset)
{
	return locate(file, offset).from;
}

char *contents_load(const struct file *file)
{
	char *data = must_have(malloc(file->size + 1));

	contents_read(file, 0, data, file->size);
	data[file->size] = '\0';
	return data;
}

void contents_stream(const struct file *file, contents_fn *take, void *context)
{
	static char data[STEP_BYTES];

	for (uint64_t offset = 0; offset < file->size; offset += sizeof(data)) {
		size_t size = MIN(sizeof(data), file->size - offset);

		contents_read(file, offset, data, size);
		take(context, data, size);
	}
}

void contents_prepare_hashes(void)
{
	hashes[CONTENTS_SHA1] = EVP_MD_fetch(NULL, "SHA1", NULL);
	hashes[CONTENTS_SHA256] = EVP_MD_fetch(NULL, "SHA256", NULL);
}

static void add_to_hash(void *state, const void *data, size_t size)
{
	EVP_DigestUpdate(state, data, size);
}

void contents_hash(const struct file *file, enum contents_hash kind, const char *prefix,
		   char text[CONTENTS_HASH_BYTES])
{
	EVP_MD_CTX *state = must_have(EVP_MD_CTX_new());
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned size = 0;

	if (!hashes[kind] || !EVP_DigestInit_ex(state, hashes[kind], NULL))
		send_failure("OpenSSL lacks SHA-1 or SHA-256");
	if (prefix)
		add_to_hash(state, prefix, strlen(prefix) + 1);
	contents_stream(file, add_to_hash, state);
	EVP_DigestFinal_ex(state, digest, &size);
	EVP_MD_CTX_free(state);
	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, sizeof("ff"), "%02x", digest[i]);
}

/* Whether the next *SIZE bytes of both files are the same unwritten blocks. It may reduce *SIZE. */
static bool is_shared(const struct file *before, const struct file *after, uint64_t offset,
		      uint64_t *size)
{
	struct stretch old = locate(before, offset), new = locate(after, offset);

	*size = MIN(old.size, new.size);
	if (old.is_hole && new.is_hole)
		return true;
	if (before->inside || after->inside || old.is_hole || new.is_hole || old.from != new.from)
		return false;
	bool is_written = blocks_are_written(after->side->blocks, new.from, 1);
	*size = blocks_run(after->side->blocks, new.from, *size);
	return !is_written;
}

static bool are_equal(const struct file *before, const struct file *after, bool may_read)
{
	static char old[STEP_BYTES], new[STEP_BYTES];

	if (before->size != after->size)
		return false;
	for (uint64_t offset = 0, size; offset < after->size;) {
		if (is_shared(before, after, offset, &size)) {
			offset += size;
			continue;
		}
		if (!may_read)
			return false;
		for (uint64_t end = offset + size; offset < end; offset += size) {
			size = MIN(end - offset, STEP_BYTES);
			contents_read(before, offset, old, size);
			contents_read(after, offset, new, size);
			if (memcmp(old, new, size) != 0)
				return false;
		}
	}
	return true;
}

bool contents_are_equal(const struct file *before, const struct file *after)
{
	return are_equal(before, after, true);
}

bool contents_are_shared(const struct file *before, const struct file *after)
{
	return are_equal(before, after, false);
}
