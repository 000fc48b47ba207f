/* An option's value as the log and `vmm inspect` show it, for programs that link jansson. */
#pragma once

#include "json_text.h"
#include "option_spec.h"
#include "vmm.h"

static inline json_t *option_to_json(const struct option_spec *option,
				     const union option_value *value)
{
	if (option->type == OPTION_DOCUMENT)
		return json_boolean(value->string);
	if (option->type == OPTION_STRING)
		return json_text(value->string);
	if (option_is_list(option))
		return json_texts(value->list);
	return value->number && value->number != VMM_UNLIMITED ? json_count(value->number)
							       : json_null();
}
