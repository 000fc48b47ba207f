#include "change.h"

#include <string.h>

#define MAX_TEXT_BYTES (8 * MIB)
#define FIRST_LOOK_BYTES (8 * KIB)

bool change_has_contents(const struct change *change)
{
	return change->differs & BIT(ASPECT_CONTENT) ||
	       !if_regular(change->before) != !if_regular(change->after);
}

static bool load_text(const struct file *file, struct edit_text *text)
{
	char start[FIRST_LOOK_BYTES];

	if (!file)
		return true;
	if (file->size > MAX_TEXT_BYTES)
		return false;
	contents_read(file, 0, start, MIN(file->size, sizeof(start)));
	if (memchr(start, '\0', MIN(file->size, sizeof(start))))
		return false;
	text->data = contents_load(file);
	text->size = file->size;
	return strlen(text->data) == text->size;
}

bool change_find_edit(const struct file *before, const struct file *after, struct edit *edit)
{
	if (!load_text(before, &edit->texts[EDIT_OLD]) || !load_text(after, &edit->texts[EDIT_NEW]))
		return false;
	must_have(edit_find(edit) ? edit : NULL);
	return true;
}
