/* The handlers of the requests that vmm-snapshot serves. */
#pragma once

#include "snapshot_protocol.h"

/* save.c */
int handle_save_snapshot(const struct save_snapshot_request *request, struct error *err);
int handle_save_sleeper(const struct save_sleeper_request *request, struct error *err);

/* send.c and receive.c */
int handle_save_migration(const struct save_migration_request *request, struct error *err);
int handle_receive(const struct receive_migration_request *request, struct error *err);

/* export.c */
int handle_verify(const char *name, struct error *err);
int handle_export(const struct export_snapshot_request *request, struct error *err);
int handle_import(const struct import_snapshot_request *request, struct error *err);

#define LINK_TIMEOUT_MS 60000 /* How long the other host of a migration may be silent. */
