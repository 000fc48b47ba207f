/* Sends each client its final reply when what it waits for has happened. */
#pragma once

#include "job.h"

/* In each turn of the loop. It also frees the clients that are done. */
void replies_send_due(struct job *job);

/* Replies to all that are left, when the sandbox has been erased, or has failed with ERR. */
void replies_send_last(struct job *job, int result, const struct error *err);
