#include "definition.h"

#include <iconv.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "document.h"
#include "reference.h"
#include "suggestion.h"
#include "text.h"
#include "vmm.h"

#define MAX_STEPS 1024
#define DEFAULT_MODE 0644

struct reader {
	struct document document;
	struct definition *definition;
	struct step file; /* the item of `files` that is being read */
	const char *mode;
};

struct key;
typedef int read_fn(struct reader *reader, const struct key *key, const yaml_node_t *value,
		    struct error *err);

/* A key of a mapping. A table of these ends with one that has no name. */
struct key {
	const char *name;
	read_fn *read;
	size_t offset; /* in the definition or, for read_part(), in the reader */
};

static void *place_of(const struct reader *reader, const struct key *key)
{
	return (char *)reader->definition + key->offset;
}

static int take_text(const struct key *key, const yaml_node_t *value, const char **place,
		     struct error *err)
{
	*place = document_text(value);
	return *place ? 0 : fail(err, "%s takes one value", key->name);
}

static int read_text(struct reader *reader, const struct key *key, const yaml_node_t *value,
		     struct error *err)
{
	return take_text(key, value, place_of(reader, key), err) < 0
		       ? -1
		       : image_check_settings(&reader->definition->settings, err);
}

static int read_part(struct reader *reader, const struct key *key, const yaml_node_t *value,
		     struct error *err)
{
	return take_text(key, value, (void *)((char *)reader + key->offset), err);
}

static int read_base(struct reader *reader, const struct key *key, const yaml_node_t *value,
		     struct error *err)
{
	struct reference reference;

	return read_text(reader, key, value, err) < 0
		       ? -1
		       : reference_parse(reader->definition->base, &reference, err);
}

static int read_init(struct reader *reader, const struct key *key, const yaml_node_t *value,
		     struct error *err)
{
	bool flag;

	if (document_read_flag(key->name, document_text(value) ?: "a list", &flag, err) < 0)
		return -1;
	reader->definition->gives_init = true;
	reader->definition->settings.init = flag;
	return 0;
}

/* A program is a list of words, or a shell line that stops at the first command that fails. */
static int take_program(struct reader *reader, const char *name, const yaml_node_t *value,
			const char *const **words, struct error *err)
{
	static const char *const none[] = { NULL };
	const char *line = document_text(value);

	if (value->type == YAML_MAPPING_NODE)
		return fail(
			err,
			"this reads as a mapping; put quotes around a command that has ': ' in it");
	if (line)
		return (*words = text_list_join((const char *[]){ "/bin/sh", "-ec", line, NULL },
						NULL))
			       ? 0
			       : fail(err, "out of memory");
	if (value->type != YAML_SEQUENCE_NODE)
		return fail(err, "%s has a NUL in it", name);
	if (document_read_sequence(&reader->document, name, value, words, err) < 0)
		return -1;
	*words = *words ?: none;
	return 0;
}

static int read_program(struct reader *reader, const struct key *key, const yaml_node_t *value,
			struct error *err)
{
	return take_program(reader, key->name, value, place_of(reader, key), err);
}

static int read_environment(struct reader *reader, const struct key *key, const yaml_node_t *value,
			    struct error *err)
{
	const char *const **list = place_of(reader, key);

	if (value->type == YAML_SCALAR_NODE)
		return fail(err, "%s is a mapping, such as {LANG: C.UTF-8}", key->name);
	if ((value->type == YAML_MAPPING_NODE ? document_read_pairs : document_read_sequence)(
		    &reader->document, key->name, value, list, err) < 0)
		return -1;
	FOR_EACH_TEXT (item, *list) {
		ptrdiff_t index = item - *list;

		if (**item != '=' && strchr(*item, '='))
			continue;
		document_visit(&reader->document,
			       value->type == YAML_MAPPING_NODE
				       ? value->data.mapping.pairs.start[index].key
				       : value->data.sequence.items.start[index]);
		return fail(err, "the variable '%s' needs a name and a value; '' is an empty one",
			    *item);
	}
	return 0;
}

static int add_step(struct reader *reader, const yaml_node_t *node, struct step step,
		    struct error *err)
{
	struct definition *definition = reader->definition;

	if (definition->step_count == MAX_STEPS)
		return fail(err, "there are too many files and commands; the limit is %d",
			    MAX_STEPS);
	step.line = node->start_mark.line + 1;
	definition->steps[definition->step_count++] = step;
	return 0;
}

static int read_packages(struct reader *reader, const struct key *key, const yaml_node_t *value,
			 struct error *err)
{
	struct step step = { .kind = STEP_PACKAGES };

	if (value->type != YAML_SEQUENCE_NODE)
		return fail(err, "%s is a list, such as [git, make]", key->name);
	if (document_read_sequence(&reader->document, key->name, value, &step.words, err) < 0)
		return -1;
	FOR_EACH_ITEM (item, value) {
		const char *name = document_text(document_visit(&reader->document, *item));

		if (!name[0] || name[0] == '-' || strpbrk(name, " \t\n"))
			return fail(err, "'%s' is not the name of one package", name);
	}
	return step.words ? add_step(reader, value, step, err) : 0;
}

static int read_commands(struct reader *reader, const struct key *key, const yaml_node_t *value,
			 struct error *err)
{
	if (value->type != YAML_SEQUENCE_NODE)
		return fail(err, "%s is a list, with '- ' before each", key->name);
	FOR_EACH_ITEM (item, value) {
		const yaml_node_t *node = document_visit(&reader->document, *item);
		struct step step = { .kind = STEP_COMMAND };

		if (take_program(reader, "a command", node, &step.words, err) < 0)
			return -1;
		if (!step.words[0])
			return fail(err, "a command is empty");
		if (add_step(reader, node, step, err) < 0)
			return -1;
	}
	return 0;
}

static int read_mapping(struct reader *reader, const struct key *keys, const yaml_node_t *mapping,
			struct error *err)
{
	FOR_EACH_PAIR (pair, mapping) {
		const yaml_node_t *value = document_visit(&reader->document, pair->value);
		struct suggestion closest = { .typed = document_key(&reader->document, mapping,
								    pair, err) };
		const struct key *key = keys;
		char all[160] = "";

		if (!closest.typed)
			return -1;
		for (; key->name && strcmp(key->name, closest.typed) != 0; key++) {
			suggestion_offer(&closest, key->name);
			text_append(all, sizeof(all), "%s%s", key > keys ? ", " : "", key->name);
		}
		if (!key->name && closest.best)
			return fail(err, "there is no key %s; did you mean %s?", closest.typed,
				    closest.best);
		if (!key->name)
			return fail(err, "there is no key %s, but only %s", closest.typed, all);
		if (key->read(reader, key, value, err) < 0)
			return -1;
	}
	reader->document.line = mapping->start_mark.line;
	return 0;
}

/*
 * A relative path starts at the definition's own directory. A link is followed, but the file in the
 * guest gets the link's name.
 */
static int find_on_host(const struct definition *definition, struct step *file, struct error *err)
{
	AUTO_FREE char *copy = strdup(definition->path), *joined = NULL;
	const char *typed = file->from;
	struct stat status;

	if (!copy || asprintf(&joined, "%s/%s", *typed == '/' ? "" : dirname(copy), typed) < 0)
		return fail(err, "out of memory");
	file->from = realpath(joined, NULL);
	if (!file->from || stat(file->from, &status) < 0)
		return fail_errno(err, "cannot read %s", *typed == '/' ? typed : joined);
	/* As in a Dockerfile, what a directory holds goes to TO, whether or not that exists. */
	int size = 0;
	if (S_ISDIR(status.st_mode))
		size = asprintf((char **)&file->from, "%s/.", file->from);
	else if (file->to[strlen(file->to) - 1] == '/')
		size = asprintf((char **)&file->to, "%s%s", file->to, strrchr(joined, '/') + 1);
	return size < 0 ? fail(err, "out of memory") : 0;
}

static int finish_file(struct reader *reader, struct step *file, struct error *err)
{
	const char *mode = reader->mode ? text_after(reader->mode, "0o") ?: reader->mode : NULL;

	if (!file->to || file->to[0] != '/')
		return fail(err, "a file needs 'to', with a path that starts with /");
	if (!file->from == !file->text)
		return fail(err, "a file needs either 'from' or 'text'");
	if (file->text && file->to[strlen(file->to) - 1] == '/')
		return fail(err, "text goes to a file, and %s is a directory", file->to);
	if (mode && file->from)
		return fail(err, "mode is for text; a file from the host keeps its own");
	if (mode && (!mode[0] || mode[strspn(mode, "01234567")] || strtoul(mode, NULL, 8) > 0777))
		return fail(err, "mode is up to 777 in octal, not '%s'", mode);
	file->mode = mode ? (mode_t)strtoul(mode, NULL, 8) : DEFAULT_MODE;
	if (!(file->mode & S_IRUSR))
		return fail(err,
			    "mode %s keeps the owner from reading; set it with a chmod command",
			    mode);
	return file->from ? find_on_host(reader->definition, file, err) : 0;
}

static int read_files(struct reader *reader, const struct key *key, const yaml_node_t *value,
		      struct error *err)
{
	static const char example[] = "{from: app.conf, to: /etc/app.conf}";
	static const struct key parts[] = {
		{ "from", read_part, offsetof(struct reader, file.from) },
		{ "text", read_part, offsetof(struct reader, file.text) },
		{ "to", read_part, offsetof(struct reader, file.to) },
		{ "mode", read_part, offsetof(struct reader, mode) },
		{ 0 },
	};

	if (value->type != YAML_SEQUENCE_NODE)
		return fail(err, "%s is a list of mappings, such as %s", key->name, example);
	FOR_EACH_ITEM (item, value) {
		const yaml_node_t *node = document_visit(&reader->document, *item);

		reader->file = (struct step){ .kind = STEP_FILE };
		reader->mode = NULL;
		if (node->type != YAML_MAPPING_NODE)
			return fail(err, "a file is a mapping, such as %s", example);
		if (read_mapping(reader, parts, node, err) < 0 ||
		    finish_file(reader, &reader->file, err) < 0 ||
		    add_step(reader, node, reader->file, err) < 0)
			return -1;
	}
	return 0;
}

#define AT(member) offsetof(struct definition, member)

static const struct key keys[] = {
	{ "base", read_base, AT(base) },
	{ "packages", read_packages, 0 },
	{ "files", read_files, 0 },
	{ "commands", read_commands, 0 },
	{ "environment", read_environment, AT(settings.environment) },
	{ "workdir", read_text, AT(settings.directory) },
	{ "user", read_text, AT(settings.user) },
	{ "entrypoint", read_program, AT(settings.entrypoint) },
	{ "cmd", read_program, AT(settings.arguments) },
	{ "kernel", read_text, AT(settings.kernel) },
	{ "init", read_init, 0 },
	{ 0 },
};

/* An image keeps its definition as UTF-8, with no byte-order mark. */
static const char *convert_to_utf8(const struct document *document)
{
	iconv_t converter =
		iconv_open("UTF-8", document->encoding == YAML_UTF8_ENCODING ? "UTF-8" : "UTF-16");
	size_t size = document->size, capacity = 2 * size;
	char *in = (char *)document->bytes, *text = calloc(1, capacity + 1), *out = text;
	bool is_whole = text && iconv(converter, &in, &size, &out, &capacity) == 0;

	iconv_close(converter);
	if (is_whole)
		return text_after(text, TEXT_BYTE_ORDER_MARK) ?: text;
	free(text);
	return NULL;
}

static int read_all(struct reader *reader, const yaml_node_t *top, struct error *err)
{
	struct definition *definition = reader->definition;

	definition->text = convert_to_utf8(&reader->document);
	definition->steps = calloc(MAX_STEPS, sizeof(*definition->steps));
	if (!definition->text || !definition->steps)
		return fail_errno(err, "cannot read the definition");
	if (top && top->type == YAML_MAPPING_NODE && read_mapping(reader, keys, top, err) < 0)
		return -1;
	return definition->base ? 0
				: fail(err, "a definition needs a base, such as base: debian:12");
}

int definition_read(int fd, const char *path, struct definition *definition, struct error *err)
{
	struct reader reader = { .document.max_depth = 3, .definition = definition };
	AUTO_FCLOSE FILE *file = fdopen(fd, "r");
	const yaml_node_t *top;

	*definition = (struct definition){ .path = path };
	if (document_load(&reader.document, file, path, &top, err) == 0) {
		if (read_all(&reader, top, err) == 0)
			return 0;
		document_blame(&reader.document, path, err);
	}
	err->code = VMM_ERROR_INVALID;
	return -1;
}
