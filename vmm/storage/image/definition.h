/* Reads the YAML definition from which an image is built. Nothing in it is ever freed. */
#pragma once

#include <sys/types.h>

#include "image.h"

struct step {
	enum {
		STEP_PACKAGES,
		STEP_FILE,
		STEP_COMMAND,
	} kind;
	size_t line;
	const char *const *words; /* the packages, or a program and its arguments */
	const char *from, *text;  /* a file has one of these: a path on the host, or its contents */
	const char *to;
	mode_t mode;
};

struct definition {
	const char *path, *text;
	const char *base;
	/* A setting that the file leaves out is NULL. A list that it gives as empty is not NULL. */
	struct image_settings settings;
	bool gives_init;
	size_t step_count;
	struct step *steps; /* in the order of the file */
};

/* Reads and closes FD, which is the file at PATH. An error starts with the path and the line. */
int definition_read(int fd, const char *path, struct definition *definition, struct error *err);
