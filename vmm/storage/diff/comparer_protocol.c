#include "comparer_protocol.h"

const struct field comparer_options_fields[] = {
	FIELD(comparer_options, format),
	FIELD(comparer_options, limit_bytes),
	FIELD(comparer_options, verbatim),
	FIELD(comparer_options, paths),
	FIELD(comparer_options, exclude),
	FIELD(comparer_options, volumes),
	FIELD(comparer_options, writable_volumes),
	FIELD(comparer_options, memory_mounts),
	FIELD(comparer_options, directory),
	FIELD(comparer_options, hostname),
	FIELD(comparer_options, machine_id),
	FIELD(comparer_options, has_gateway),
	{ 0 },
};
