#include "fields.h"

#include <string.h>

#include "text.h"
#include "text_stream.h"

union value {
	uint64_t number;
	const char *string;
	const char **list;
};

static union value *value_of(const struct field *field, const void *values)
{
	return (void *)((char *)values + field->offset);
}

static void write_field(FILE *file, const struct field *field, const union value *value)
{
	if (field->type == FIELD_NUMBER && value->number)
		fprintf(file, "%s=%lu%c", field->name, value->number, '\0');
	if (field->type == FIELD_STRING && value->string)
		fprintf(file, "%s=%s%c", field->name, value->string, '\0');
	if (field->type == FIELD_LIST && value->list)
		for (const char **item = value->list; *item; item++)
			fprintf(file, "%s=%s%c", field->name, *item, '\0');
}

int fields_write(const struct field *table, const void *values, char **text, size_t *size,
		 struct error *err)
{
	AUTO_FREE char *before = *text;
	size_t before_size = before ? *size : 0;

	AUTO_FCLOSE FILE *file = text_stream_open(text, size);
	if (!file)
		return fail(err, "out of memory");
	if (before)
		fwrite(before, 1, before_size, file);
	for (const struct field *field = table; field->name; field++)
		write_field(file, field, value_of(field, values));
	fputc('\0', file);
	return ferror(file) ? fail(err, "out of memory") : 0;
}

static bool is_of(const struct field *field, const char *entry)
{
	const char *rest = text_after(entry, field->name);

	return rest && *rest == '=';
}

/* A list's items are adjacent. Returns where the field's entries end, or NULL. */
static const char *read_field(const struct field *field, union value *value, const char *entry)
{
	size_t count = 0, skip = strlen(field->name) + 1;
	const char *end = entry;

	for (; is_of(field, end); end += strlen(end) + 1)
		count++;
	if (value->number || (count > 1 && field->type != FIELD_LIST))
		return NULL;
	if (field->type == FIELD_NUMBER)
		return text_to_number(entry + skip, UINT64_MAX, &value->number) ? end : NULL;
	if (field->type == FIELD_STRING) {
		value->string = entry + skip;
		return end;
	}
	value->list = calloc(count + 1, sizeof(*value->list));
	for (size_t i = 0; value->list && i < count; i++, entry += strlen(entry) + 1)
		value->list[i] = entry + skip;
	return value->list ? end : NULL;
}

ssize_t fields_read(const struct field *table, void *values, const char *text, size_t size,
		    struct error *err)
{
	const char *entry = text;

	if (!size || (text[0] && !memmem(text, size, "\0", 2)))
		return fail(err, "it is cut short");
	while (*entry) {
		const struct field *field = table;

		while (field->name && !is_of(field, entry))
			field++;
		if (!field->name)
			return fail(err, "it has %.*s, which this release of vmm does not know",
				    (int)MIN(strcspn(entry, "="), 64), entry);
		entry = read_field(field, value_of(field, values), entry);
		if (!entry)
			return fail(err, "its %s is malformed", field->name);
	}
	return entry + 1 - text;
}

int fields_read_stored(const struct field *table, void *values, const char *text, size_t size,
		       unsigned newest_format, struct error *err)
{
	ssize_t taken = fields_read(table, values, text, size, err);
	uint64_t format = value_of(table, values)->number;

	if (format > newest_format)
		return fail(err, "it has format %lu, and this vmm reads format %u", format,
			    newest_format);
	if (taken < 0)
		return -1;
	return (size_t)taken != size || !format ? fail(err, "it is malformed") : 0;
}

void fields_free(const struct field *table, void *values)
{
	for (const struct field *field = table; field->name; field++) {
		if (field->type != FIELD_LIST)
			continue;
		free(value_of(field, values)->list);
		value_of(field, values)->list = NULL;
	}
}
