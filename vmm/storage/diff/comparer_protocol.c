#include "comparer_protocol.h"

const struct field comparer_terms_fields[] = {
	FIELD(comparer_terms, format),
	FIELD(comparer_terms, limit_bytes),
	FIELD(comparer_terms, verbatim),
	FIELD(comparer_terms, paths),
	FIELD(comparer_terms, exclude),
	FIELD(comparer_terms, volumes),
	FIELD(comparer_terms, writable_volumes),
	FIELD(comparer_terms, memory_mounts),
	FIELD(comparer_terms, directory),
	FIELD(comparer_terms, hostname),
	FIELD(comparer_terms, machine_id),
	FIELD(comparer_terms, has_gateway),
	{ 0 },
};
