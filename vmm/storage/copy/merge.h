/*
 * Moves a staged tree that has been checked to its destination. It only passes names from readdir()
 * back to the kernel, and follows no link on either side.
 */
#pragma once

#include "archive_stream.h"
#include "omissions.h"

/*
 * An entry that cannot be moved is added to the OMISSIONS. Only a failure of the top is an error.
 */
int merge(int staging, const struct archive_place *place, struct omissions *omissions,
	  struct error *err);
