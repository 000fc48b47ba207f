/* The JSON format: one object for each change. The parent writes the document around them. */
#include "change.h"
#include "json_text.h"
#include "text_stream.h"

#define MAX_PATCH_BYTES (64 * KIB)
#define MAX_ALL_PATCHES_BYTES (32 * MIB)

/* Holes and hard links cost a guest nothing, so files can hold far more than their disk. */
#define ALWAYS_HASHED_BYTES MIB
#define HASHED_BEYOND_DISKS_BYTES (4 * GIB)

static const char *const aspects[ASPECT_COUNT] = {
	[ASPECT_TYPE] = "type",	    [ASPECT_CONTENT] = "content",
	[ASPECT_TARGET] = "target", [ASPECT_DEVICE] = "device",
	[ASPECT_MODE] = "mode",	    [ASPECT_OWNER] = "owner",
	[ASPECT_XATTRS] = "xattrs", [ASPECT_CAPABILITIES] = "capabilities",
};

static uint64_t hashed_bytes, patch_bytes;

static void set(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) < 0)
		must_have(NULL);
}

static json_t *json_hex(const char *prefix, const void *bytes, size_t size)
{
	AUTO_FREE char *text = must_have(malloc(strlen(prefix) + 2 * size + 1));
	char *next = stpcpy(text, prefix);

	for (size_t i = 0; i < size; i++)
		next += snprintf(next, sizeof("ff"), "%02x", ((const uint8_t *)bytes)[i]);
	return json_string(text);
}

/* Valid UTF-8 stays as it is. Anything else gets \xNN escapes. */
static json_t *json_lines(const char *bytes, size_t size)
{
	return must_have(json_stringn(bytes, size) ?: json_escaped(bytes, size, "\t\r\n"));
}

/* A value is text or, as with getfattr, "0x" and hexadecimal digits. */
static json_t *json_value(const struct attribute *attribute)
{
	const char *value = attribute->size ? attribute->value : "";
	bool is_text = !memchr(value, '\0', attribute->size) &&
		       (attribute->size < 2 || memcmp(value, "0x", 2) != 0);

	return (is_text ? json_stringn(value, attribute->size) : NULL)
		       ?: json_hex("0x", value, attribute->size);
}

static json_t *json_sha256(const struct change *change, const struct file *file)
{
	uint64_t allowed =
		2 * change->comparer->blocks.count * LAYER_BLOCK + HASHED_BEYOND_DISKS_BYTES;
	char hash[CONTENTS_HASH_BYTES];

	if (file->size > ALWAYS_HASHED_BYTES) {
		if (!range_fits(hashed_bytes, file->size, allowed)) {
			send_warning("there is too much to hash, so this has no SHA-256: %.500s",
				     change->path);
			return json_null();
		}
		hashed_bytes += file->size;
	}
	contents_hash(file, CONTENTS_SHA256, NULL, hash);
	return json_string(hash);
}

/* HASH is the file's, if that is known. */
static json_t *json_file(const struct change *change, const struct file *file, json_t *hash)
{
	char capabilities[CAPABILITIES_TEXT_BYTES];

	if (!file || file->damage)
		return file ? json_pack("{ss}", "type", file_type(file)) : json_null();
	json_t *object = json_pack("{ss so so so}", "type", file_type(file), "mode",
				   json_sprintf("%04o", file->mode & ALLPERMS), "uid",
				   json_count(file->uid), "gid", json_count(file->gid));
	if (S_ISREG(file->mode)) {
		set(object, "size", json_count(file->size));
		set(object, "sha256", json_incref(hash) ?: json_sha256(change, file));
	} else if (S_ISLNK(file->mode)) {
		AUTO_FREE char *target = contents_load(file);

		set(object, "target", json_text(target));
	} else if (file_is_device(file)) {
		set(object, "device", json_sprintf("%u:%u", file->major, file->minor));
	}
	json_auto_t *xattrs = json_object();
	for (size_t i = 0; i < file->attributes.count; i++) {
		json_auto_t *name = must_have(json_text(file->attributes.items[i].name));

		set(xattrs, json_string_value(name), json_value(&file->attributes.items[i]));
	}
	if (file->attributes.count)
		set(object, "xattrs", json_incref(xattrs));
	capabilities_format(file, capabilities);
	if (capabilities[0])
		set(object, "capabilities", json_string(capabilities));
	return object;
}

static void add_patch(json_t *object, const struct change *change)
{
	AUTO_FREE_EDIT struct edit edit = { 0 };
	AUTO_FREE char *text = NULL;
	size_t size;

	if (!change_find_edit(if_regular(change->before), if_regular(change->after), &edit)) {
		set(object, "binary", json_true());
		return;
	}
	AUTO_FCLOSE FILE *out = must_have(text_stream_open(&text, &size));
	bool is_whole =
		edit_write(&edit, out, MIN(MAX_PATCH_BYTES, MAX_ALL_PATCHES_BYTES - patch_bytes));
	patch_bytes += size;
	set(object, "added_lines", json_count(edit.changed[EDIT_NEW]));
	set(object, "removed_lines", json_count(edit.changed[EDIT_OLD]));
	set(object, "patch", json_lines(must_have(ferror(out) ? NULL : text), size));
	if (!is_whole)
		set(object, "patch_cut", json_true());
}

static void write_object(const struct change *change)
{
	json_t *path = must_have(json_text(change->path)), *differs = json_array();
	json_t *before = json_file(change, change->before, NULL);
	json_t *known_hash =
		change->differs & BIT(ASPECT_CONTENT) ? NULL : json_object_get(before, "sha256");
	json_auto_t *object = json_pack("{ss so}", "change",
					!change->before	 ? "added"
					: !change->after ? "deleted"
							 : "modified",
					"path", path);

	must_have(object);
	if (strcmp(json_string_value(path), change->path) != 0)
		set(object, "path_hex", json_hex("", change->path, strlen(change->path)));
	if (change->is_ours)
		set(object, "ours", json_true());
	for (int aspect = 0; aspect < ASPECT_COUNT; aspect++)
		if (change->differs & BIT(aspect))
			json_array_append_new(differs, json_string(aspects[aspect]));
	set(object, "differs", differs);
	set(object, "before", before);
	set(object, "after", json_file(change, change->after, known_hash));
	if (change->comparer->options.format == VMM_DIFF_JSON_PATCH && change_has_contents(change))
		add_patch(object, change);
	json_dumpf(object, change->comparer->out, JSON_SAFELY | JSON_COMPACT);
	parent_end_change(change->comparer->out);
}

const struct format format_json = {
	.write = write_object, .shows_ours = true, .counts_blocks = true, .needs_hashes = true
};
