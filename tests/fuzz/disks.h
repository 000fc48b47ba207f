/* The small file systems that seeds.py makes, and damage to them. */
#pragma once

#include "fuzz.h"

struct disk_pair {
	int base, layer; /* the layer holds what a guest has done since, and then the damage */
	uint64_t size;
};

void disks_load(void);

/* Takes all of the input: which pair, and then what to write where. */
struct disk_pair disks_damage(struct input *input);
