/* Passes our signals on to a task. */
#pragma once

#include "vmm.h"

void signals_forward_to(struct vmm_task *task);

/* Passes on only changes of the terminal's size. Other signals end this process. */
void signals_only_resize(struct vmm_task *task);

/* From now on, a signal that would have gone to the task ends this process. */
void signals_stop_forwarding(void);
