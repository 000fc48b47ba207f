#include "text_file.h"

#include <string.h>

#include "text.h"

char *text_file_read_bytes(FILE *file, const char *path, size_t max_bytes, size_t *size,
			   struct error *err)
{
	char *bytes = file ? calloc(1, max_bytes + 1) : NULL;

	*size = bytes ? fread(bytes, 1, max_bytes + 1, file) : 0;
	if (!bytes || ferror(file))
		error_set(err, errno, "cannot read %s", path);
	else if (*size > max_bytes)
		error_set(err, 0, "%s is too large; the limit is %zu bytes", path, max_bytes);
	else
		return bytes;
	free(bytes);
	return NULL;
}

char *text_file_read(const char *path, size_t max_bytes, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	size_t size, line = 1;
	AUTO_FREE char *bytes = text_file_read_bytes(file, path, max_bytes, &size, err);

	if (!bytes)
		return NULL;
	for (size_t at = 0, step; at < size; at += step) {
		step = text_measure_character(bytes + at, size - at, TEXT_KEEP_ALL);
		line += bytes[at] == '\n';
		if (!step) {
			error_set(err, 0,
				  "%s, line %zu: this is not UTF-8 text; save the file as UTF-8",
				  path, line);
			return NULL;
		}
	}
	char *text = strdup(text_after(bytes, TEXT_BYTE_ORDER_MARK) ?: bytes);
	if (!text)
		error_set(err, errno, "cannot read %s", path);
	return text;
}
