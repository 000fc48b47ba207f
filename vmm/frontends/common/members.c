#include "members.h"

#include <sodium.h>

#include "vmm.h"

#define MAX_ITEMS 65536

static int refuse(const char *name, const char *expected, struct error *err)
{
	return fail_as(err, VMM_ERROR_INVALID, "%s must be %s", name, expected);
}

json_t *members_parse(const char *text, size_t size, struct error *err)
{
	json_error_t why;
	json_t *object = json_loadb(text, size, JSON_DECODE_ANY, &why);

	if (json_is_object(object))
		return object;
	(void)fail_as(err, VMM_ERROR_INVALID, "the JSON is malformed: %s",
		      object ? "it is not an object"
		      : json_error_code(&why) == json_error_null_character
			      ? "a string has a NUL in it"
			      : why.text);
	json_decref(object);
	return NULL;
}

static json_t *find(const json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);

	return json_is_null(value) ? NULL : value;
}

json_t *member_find(const json_t *object, const char *name)
{
	json_t *value = find(object, name);
	bool is_empty = (json_is_object(value) && !json_object_size(value)) ||
			(json_is_array(value) && !json_array_size(value));

	return is_empty ? NULL : value;
}

int member_text(const json_t *object, const char *name, const char **text, struct error *err)
{
	const json_t *value = find(object, name);

	if (value && !json_is_string(value))
		return refuse(name, "a string", err);
	*text = json_string_value(value) ?: *text;
	return 0;
}

int member_needed_text(const json_t *object, const char *name, const char **text, struct error *err)
{
	*text = json_string_value(find(object, name));
	return *text && **text ? 0 : refuse(name, "a string that is not empty", err);
}

int member_flag(const json_t *object, const char *name, bool *flag, struct error *err)
{
	const json_t *value = find(object, name);

	if (value && !json_is_boolean(value))
		return refuse(name, "true or false", err);
	*flag = value ? json_is_true(value) : *flag;
	return 0;
}

int member_object(const json_t *object, const char *name, json_t **inner, struct error *err)
{
	json_t *value = find(object, name);

	if (value && !json_is_object(value))
		return refuse(name, "an object", err);
	*inner = value ?: *inner;
	return 0;
}

int member_count(const json_t *object, const char *name, uint64_t most, uint64_t *count,
		 struct error *err)
{
	const json_t *value = find(object, name);
	json_int_t number = json_integer_value(value);

	if (value && (!json_is_integer(value) || number < 0 || (uint64_t)number > most))
		return fail_as(err, VMM_ERROR_INVALID, "%s must be a whole number from 0 to %lu",
			       name, most);
	*count = value ? (uint64_t)number : *count;
	return 0;
}

int member_texts(const json_t *object, const char *name, struct texts *texts, struct error *err)
{
	const json_t *array = find(object, name);

	if (array && (!json_is_array(array) || json_array_size(array) > MAX_ITEMS))
		return refuse(name, "an array of up to 65,536 strings", err);
	for (size_t i = 0; i < json_array_size(array); i++) {
		const char *text = json_string_value(json_array_get(array, i));

		if (!text)
			return refuse(name, "an array of strings", err);
		if (texts_add(texts, err, "%s", text) < 0)
			return -1;
	}
	return 0;
}

int member_objects(const json_t *object, const char *name, json_t **list, struct error *err)
{
	json_t *item;
	size_t i;

	*list = member_find(object, name);
	if (*list && !json_is_array(*list))
		return fail(err, "%s must be an array", name);
	json_array_foreach (*list, i, item)
		if (!json_is_object(item))
			return fail(err, "%s[%zu] must be an object", name, i);
	return 0;
}

int member_pairs(const json_t *object, const char *name, struct texts *pairs, struct error *err)
{
	json_t *inner = NULL, *value;
	const char *key;

	if (member_object(object, name, &inner, err) < 0)
		return -1;
	json_object_foreach (inner, key, value) {
		if (!key[0] || strchr(key, '=') || !json_is_string(value))
			return refuse(
				name,
				"an object of strings, with keys that are not empty and have no =",
				err);
		if (texts_add(pairs, err, "%s=%s", key, json_string_value(value)) < 0)
			return -1;
	}
	return 0;
}

int member_bytes(const json_t *object, const char *name, struct iovec *bytes, struct error *err)
{
	const char *text = "";

	*bytes = (struct iovec){ 0 };
	if (member_text(object, name, &text, err) < 0)
		return -1;
	size_t size = strlen(text);
	if (!(bytes->iov_base = malloc(size + 1)))
		return fail(err, "out of memory");
	return sodium_base642bin(bytes->iov_base, size, text, size, "=\r\n", &bytes->iov_len, NULL,
				 strpbrk(text, "-_")
					 ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
					 : sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0
		       ? refuse(name, "base64", err)
		       : 0;
}
