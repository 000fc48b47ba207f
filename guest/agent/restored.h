/* What a guest must catch up with when it has been saved and goes on, perhaps as a clone. */
#pragma once

#include "error.h"
#include "wire.h"

int restored_catch_up(const struct wire_frame *frame, struct error *err);
