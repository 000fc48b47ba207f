/* A sandbox's directory, from the side of the supervisor that holds its lock. */
#pragma once

#include "record.h"

struct directory {
	int parent, fd, lock, listener;
	char name[HOME_NAME_MAX + 1];
};

/*
 * Fills the directory under a hidden name and renames it, so of two claims exactly one wins. SOURCE
 * is a directory that has the layers which the record names, or -1.
 */
int directory_claim(struct directory *directory, const struct record *record, bool with_layer,
		    int source, struct error *err);

/* Fails if another sandbox has that name. */
int directory_rename(struct directory *directory, const char *name, struct error *err);

/* Locks the directory of a sandbox that exists. Returns 1, or 0 if another supervisor has it. */
int directory_adopt(struct directory *directory, const char *name, struct error *err);

/* Makes the socket for clients, in a directory that has been adopted. */
int directory_listen(struct directory *directory, struct error *err);

/* Removes the socket. A client that has connected and had no reply will try again. */
void directory_leave(struct directory *directory);

/* Frees the name with one rename, removes the files, and checks that they are gone. */
int directory_remove(struct directory *directory, struct error *err);
