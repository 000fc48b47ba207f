#pragma once

#include "supervisor_protocol.h"

/* Imports the file or directory that has come with the request. */
int import_source(const struct request *request, struct error *err);
