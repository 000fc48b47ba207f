/*
 * The members of a caller's JSON object, which may be NULL. One that is missing or null leaves its
 * variable as it is. One of the wrong type is VMM_ERROR_INVALID, with its name.
 */
#pragma once

#include <sys/uio.h>

#include "json_text.h"
#include "texts.h"

/* NULL unless the text is one object. */
json_t *members_parse(const char *text, size_t size, struct error *err);

/* NULL if it is missing, null, or an empty object or array. */
json_t *member_find(const json_t *object, const char *name);

int member_text(const json_t *object, const char *name, const char **text, struct error *err);
int member_flag(const json_t *object, const char *name, bool *flag, struct error *err);
int member_object(const json_t *object, const char *name, json_t **inner, struct error *err);
int member_count(const json_t *object, const char *name, uint64_t most, uint64_t *count,
		 struct error *err);

/* It is an error if this one is missing or empty. */
int member_needed_text(const json_t *object, const char *name, const char **text,
		       struct error *err);

/* Adds the strings of an array. */
int member_texts(const json_t *object, const char *name, struct texts *texts, struct error *err);

/* Adds "KEY=VALUE" for each member of an object of strings. */
int member_pairs(const json_t *object, const char *name, struct texts *pairs, struct error *err);

/* From base64 of either alphabet. BYTES->iov_base is to be freed, even on failure. */
int member_bytes(const json_t *object, const char *name, struct iovec *bytes, struct error *err);
