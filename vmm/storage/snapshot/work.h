/* What vmm-snapshot can be asked to do. */
#pragma once

#include "supervisor_protocol.h"

typedef int work_fn(const struct request *request, struct error *err);

work_fn work_snapshot, work_sleep;	       /* save.c */
work_fn work_migrate;			       /* send.c */
work_fn work_receive;			       /* receive.c */
work_fn work_verify, work_export, work_import; /* export.c */

#define WORK_LINK_TIMEOUT_MS 60000 /* for the other host of a migration */
