#include "multipart.h"

#include <string.h>

#include "text.h"
#include "vmm.h"

#define MAX_BOUNDARY_BYTES 70
#define BLANK_LINE "\r\n\r\n"

static int refuse(const char *why, struct error *err)
{
	return fail_as(err, VMM_ERROR_INVALID, "the form is malformed: %s", why);
}

int multipart_open(struct multipart *form, const char *type, multipart_source_fn *source,
		   void *context, struct error *err)
{
	const char *boundary = strcasestr(type, "boundary=");

	boundary = boundary ? boundary + strlen("boundary=") : "";
	size_t size = *boundary == '"' ? strcspn(++boundary, "\"") : strcspn(boundary, "; ");
	if (!size || size > MAX_BOUNDARY_BYTES)
		return refuse("its type names no boundary", err);
	form->source = source;
	form->context = context;
	snprintf(form->delimiter, sizeof(form->delimiter), "\r\n--%.*s", (int)size, boundary);
	/* With a line end put before it, the first delimiter looks like all the others. */
	form->start = 0;
	form->end = (size_t)(stpcpy(form->buffer, "\r\n") - form->buffer);
	return 0;
}

static int fill(struct multipart *form, struct error *err)
{
	form->end -= form->start;
	memmove(form->buffer, form->buffer + form->start, form->end);
	form->start = 0;
	if (form->end == sizeof(form->buffer))
		return refuse("a part's head is too long", err);
	ssize_t size = form->source(form->context, form->buffer + form->end,
				    sizeof(form->buffer) - form->end, err);
	form->end += (size_t)MAX(size, 0);
	return size < 0 ? -1 : size ? 0 : refuse("it is cut short", err);
}

static char *find(struct multipart *form, const char *text)
{
	return memmem(form->buffer + form->start, form->end - form->start, text, strlen(text));
}

ssize_t multipart_read(struct multipart *form, const char **data, struct error *err)
{
	size_t unsure = strlen(form->delimiter) - 1;
	const char *found;

	while (!(found = find(form, form->delimiter)) && form->end - form->start <= unsure)
		if (fill(form, err) < 0)
			return -1;
	*data = form->buffer + form->start;
	size_t size = found ? (size_t)(found - *data) : form->end - form->start - unsure;
	form->start += size;
	return (ssize_t)size;
}

/* Browsers escape three characters as a URL does, and other clients two with a backslash. */
static bool read_name(const char *head, char name[PATH_MAX])
{
	static const char *const escapes[][2] = {
		{ "%22", "\"" }, { "%0A", "\n" }, { "%0D", "\r" }, { "\\\"", "\"" }
	};
	const char *next = strcasestr(head, " filename=\"") ?: strcasestr(head, ";filename=\"");
	size_t size = 0;

	for (next = next ? strchr(next, '"') + 1 : "";
	     *next && *next != '"' && size < PATH_MAX - 1;) {
		const char *rest = next + 1;

		name[size] = *next;
		FOR_EACH (escape, escapes) {
			if (text_after(next, (*escape)[0])) {
				name[size] = (*escape)[1][0];
				rest = text_after(next, (*escape)[0]);
			}
		}
		size++;
		next = rest;
	}
	name[size] = '\0';
	return *next == '"' || size;
}

int multipart_next(struct multipart *form, char name[PATH_MAX], struct error *err)
{
	for (;;) {
		const char *skipped;
		ssize_t size;
		char *end;

		while ((size = multipart_read(form, &skipped, err)) > 0)
			continue;
		if (size < 0)
			return -1;
		form->start += strlen(form->delimiter);
		while (form->end - form->start < strlen("--"))
			if (fill(form, err) < 0)
				return -1;
		if (memcmp(form->buffer + form->start, "--", strlen("--")) == 0)
			return 0;
		while (!(end = find(form, BLANK_LINE)))
			if (fill(form, err) < 0)
				return -1;
		*end = '\0';
		bool is_file = read_name(form->buffer + form->start, name);
		form->start = (size_t)(end - form->buffer) + strlen(BLANK_LINE);
		if (is_file)
			return strlen(name) < PATH_MAX - 1 ? 1 : refuse("a name is too long", err);
	}
}
