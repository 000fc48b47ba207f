#include "state.h"

#include <stdarg.h>

void state_enter(struct state *state, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(state->part, sizeof(state->part), format, arguments);
	va_end(arguments);
}

void state_fail(struct state *state, const char *format, ...)
{
	va_list arguments;

	if (state->has_failed)
		return;
	state->has_failed = true;
	state->err->code = 0;
	va_start(arguments, format);
	vsnprintf(state->err->text, sizeof(state->err->text), format, arguments);
	va_end(arguments);
}

void state_transfer(struct state *state, const char *name, void *data, size_t size)
{
	char label[64];
	char *end = stpcpy(stpcpy(label, state->part), name) + 1;
	size_t label_size =
		(size_t)((char *)mempcpy(end, &(uint32_t){ (uint32_t)size }, sizeof(uint32_t)) -
			 label);

	if (label_size + size > (size_t)(state->end - state->next) ||
	    (state->is_loading && memcmp(state->next, label, label_size) != 0))
		state_fail(state, "the machine's state has no %s of %zu bytes", label, size);
	if (state->has_failed)
		return;
	if (state->is_loading)
		memcpy(data, state->next + label_size, size);
	else
		memcpy(mempcpy(state->next, label, label_size), data, size);
	state->next += label_size + size;
}

void state_transfer_all(struct state *state, const struct state_field *table, void *object)
{
	for (; table->name; table++)
		state_transfer(state, table->name, (char *)object + table->offset, table->size);
}
