#include "disks.h"

#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "layer.h"
#include "pages.h"

#define PAIRS 4
#define MAX_DISK_BYTES (16 * MIB)
#define LINE_BYTES 64

static struct pair {
	int base;
	size_t size, line_count;
	uint8_t *before, *after;
	/* Damage is wasted on what is all zeros, and nearly all of a disk is. */
	uint32_t lines[MAX_DISK_BYTES / LINE_BYTES];
	uint8_t changed[MAX_DISK_BYTES / LAYER_BLOCK / 8];
} * pairs;

static uint8_t *map_disk(const char *name, size_t number, int *fd, size_t *size)
{
	char path[64];

	snprintf(path, sizeof(path), "../../disks/%s-%zu", name, number);
	WORKS(*fd = open(path, O_RDONLY));
	*size = (size_t)lseek(*fd, 0, SEEK_END);
	uint8_t *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE, *fd, 0);
	HOLDS(bytes != MAP_FAILED && *size <= MAX_DISK_BYTES);
	return bytes;
}

void disks_load(void)
{
	static const uint8_t zeros[LINE_BYTES];

	HOLDS(pairs = pages_reserve(PAIRS * sizeof(*pairs), &problem));
	for (struct pair *pair = pairs; pair < pairs + PAIRS; pair++) {
		AUTO_CLOSE int changed = -1;

		pair->before = map_disk("base", (size_t)(pair - pairs), &pair->base, &pair->size);
		pair->after = map_disk("changed", (size_t)(pair - pairs), &changed, &pair->size);
		for (uint32_t at = 0; at < pair->size; at += LINE_BYTES) {
			if (memcmp(pair->after + at, pair->before + at, LINE_BYTES) != 0)
				bit_set(pair->changed, at / LAYER_BLOCK);
			if (memcmp(pair->after + at, zeros, LINE_BYTES) != 0 &&
			    (!at || memcmp(pair->after + at, pair->after + at - LINE_BYTES,
					   LINE_BYTES) != 0))
				pair->lines[pair->line_count++] = at;
		}
	}
}

struct disk_pair disks_damage(struct input *input)
{
	struct pair *pair = &pairs[take_below(input, PAIRS)];
	struct disk_pair disks = { pair->base, fd_holding("", 0), pair->size };
	struct layer layer;

	while (input->left) {
		size_t at = pair->lines[take(input, 2) % pair->line_count] +
			    take_below(input, LINE_BYTES);
		size_t wanted = 1 + take_below(input, 4);
		size_t size = MIN(wanted, LAYER_BLOCK - at % LAYER_BLOCK);

		take_into(input, pair->after + at, size);
		bit_set(pair->changed, at / LAYER_BLOCK);
	}
	WORKS(layer_create(disks.layer, disks.base, &problem));
	WORKS(layer_open(&layer, disks.layer, disks.base, disks.size, &problem));
	for (size_t at = 0; at < pair->size; at += LAYER_BLOCK)
		if (bit_test(pair->changed, at / LAYER_BLOCK))
			WORKS(pwrite(layer.fd, pair->after + at, LAYER_BLOCK,
				     (off_t)(layer.data_offset + at)));
	WORKS(pwrite(layer.fd, pair->changed, sizeof(pair->changed), LAYER_BLOCK));
	return disks;
}
