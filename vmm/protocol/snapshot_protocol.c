#include "snapshot_protocol.h"

/* clang-format off */
REQUEST_TYPE_WITH_FDS(save_snapshot_request, 24,
	FIELD_AS(save_snapshot_request, draft, "tag"),
	FIELD(save_snapshot_request, flags),
	FIELD(save_snapshot_request, copies_all));
REQUEST_TYPE_WITH_FDS(save_sleeper_request, 25,
	FIELD(save_sleeper_request, copies_all));
REQUEST_TYPE_WITH_FDS(save_migration_request, 26,
	FIELD_AS(save_migration_request, tap, "config.tap"),
	FIELD_AS(save_migration_request, rootfs, "config.rootfs"));
REQUEST_TYPE(verify_snapshot_request, 27,
	FIELD_AS(verify_snapshot_request, name, "config.from"));
REQUEST_TYPE_WITH_FDS(export_snapshot_request, 28,
	FIELD_AS(export_snapshot_request, name, "config.from"));
REQUEST_TYPE_WITH_FDS(import_snapshot_request, 29,
	FIELD_AS(import_snapshot_request, name, "config.from"),
	FIELD_AS(import_snapshot_request, rootfs, "config.rootfs"));
REQUEST_TYPE_WITH_FDS(receive_migration_request, 30,
	FIELD_AS(receive_migration_request, host_environment, "config.host_environment"));

const struct request_type *const snapshot_request_types[] = {
	&save_snapshot_request_type,
	&save_sleeper_request_type,
	&save_migration_request_type,
	&verify_snapshot_request_type,
	&export_snapshot_request_type,
	&import_snapshot_request_type,
	&receive_migration_request_type,
	NULL
};
/* clang-format on */
