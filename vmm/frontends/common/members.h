/*
 * Typed access to the members of a caller's JSON object, which may be NULL. A member that is
 * missing or null leaves its variable unchanged. One of the wrong type is a VMM_ERROR_INVALID that
 * names it.
 */
#pragma once

#include <sys/uio.h>

#include "json_text.h"
#include "texts.h"

/* Returns NULL unless the text is one JSON object. */
json_t *members_parse(const char *text, size_t size, struct error *err);

/* Returns NULL if the member is missing, null, or an empty object or array. */
json_t *member_find(const json_t *object, const char *name);

int member_text(const json_t *object, const char *name, const char **text, struct error *err);
int member_flag(const json_t *object, const char *name, bool *flag, struct error *err);
int member_object(const json_t *object, const char *name, json_t **inner, struct error *err);
int member_count(const json_t *object, const char *name, uint64_t most, uint64_t *count,
		 struct error *err);

/* Like member_text(), but it fails if the member is missing or empty. */
int member_needed_text(const json_t *object, const char *name, const char **text,
		       struct error *err);

/* Adds the strings of an array. */
int member_texts(const json_t *object, const char *name, struct texts *texts, struct error *err);

/* Gets an array of objects. *LIST is NULL if the member is missing. */
int member_objects(const json_t *object, const char *name, json_t **list, struct error *err);

/* Adds "KEY=VALUE" for each member of an object of strings. */
int member_pairs(const json_t *object, const char *name, struct texts *pairs, struct error *err);

/* Decodes standard or URL-safe base64. The caller frees BYTES->iov_base, even on failure. */
int member_bytes(const json_t *object, const char *name, struct iovec *bytes, struct error *err);
