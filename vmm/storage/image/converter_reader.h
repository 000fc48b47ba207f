/* Checks what the converter sends, before any other unjailed code sees it. */
#pragma once

#include "converter_protocol.h"
#include "image.h"

/* Afterwards each member is in its range, and the name is a string. */
int converter_check_message(struct converter_message *message, struct error *err);

/* Reads the file of settings. FOUND is zero, and only its settings mean anything. */
int converter_read_settings(int fd, struct image *found, struct error *err);
