/*
 * A supervisor that has outlived an upgrade would wake its guest under the old monitor, without the
 * new one's fixes. A supervisor of the first release could not wake it at all.
 */
#pragma once

#include "record.h"

/*
 * If the sandbox of the examined RECORD sleeps under such a supervisor, this ends the supervisor
 * and clears `has_supervisor`. The guest stays asleep, as it does when the host shuts down.
 */
void upgrade_release_sleeper(int sandboxes, struct record *record);
