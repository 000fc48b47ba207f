/* A sandbox's directory, from the side of the supervisor that holds its lock. */
#pragma once

#include "record.h"

struct directory {
	int parent, fd, lock, listener;
	char name[HOME_NAME_MAX + 1];
};

/*
 * Makes it whole under another name and then renames it, so of two claims exactly one wins. SOURCE
 * is a directory that has the layers which the record names, or -1.
 */
int directory_claim(struct directory *directory, const struct record *record, bool with_layer,
		    int source, struct error *err);

/* Takes one that has no supervisor. Returns 1, or 0 if it has one after all. */
int directory_adopt(struct directory *directory, const char *name, struct error *err);

/* For one that has been adopted. */
int directory_listen(struct directory *directory, struct error *err);

/* Whoever has connected and had no answer will try again. */
void directory_leave(struct directory *directory);

/* Frees the name at one stroke, removes the files, and checks that they are gone. */
int directory_remove(struct directory *directory, struct error *err);
