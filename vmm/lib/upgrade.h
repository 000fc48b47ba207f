/*
 * A supervisor can only drive a monitor of its own build. One that has outlived an upgrade keeps
 * the monitor that it has, but could not start a new one to wake its guest.
 */
#pragma once

#include "record.h"

/*
 * If the sandbox of the examined RECORD sleeps under such a supervisor, this ends the supervisor
 * and clears `has_supervisor`. The guest stays asleep, as it does when the host shuts down.
 */
void upgrade_release_sleeper(int sandboxes, struct record *record);
