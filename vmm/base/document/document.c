#include "document.h"

#include <jansson.h>
#include <string.h>

#include "text.h"
#include "text_file.h"

#define MAX_ITEMS 4096
#define NO_BREAK_SPACE "\xc2\xa0"

/* libyaml gives only an offset for a byte that is not text. */
static size_t count_lines(const struct document *document, const yaml_parser_t *parser)
{
	size_t unit = parser->encoding >= YAML_UTF16LE_ENCODING ? 2 : 1, count = 0;
	const char *newline = parser->encoding == YAML_UTF16BE_ENCODING ? "\0\n" : "\n";

	for (size_t at = 0; at + unit <= MIN(parser->problem_offset, document->size); at += unit)
		count += memcmp(document->bytes + at, newline, unit) == 0;
	return count;
}

/* The hints name the characters that nobody can see, which libyaml's own message does not. */
static int explain(struct document *document, const yaml_parser_t *parser, struct error *err)
{
	const char *hint = "";

	if (parser->error == YAML_READER_ERROR) {
		document->line = count_lines(document, parser);
		return fail(err, "this is not UTF-8 text: %s", parser->problem);
	}
	document->line = parser->problem_mark.line;
	if (parser->unread && *parser->buffer.pointer == '\t')
		hint = "; indent with spaces, not tabs";
	else if (strstr(document->bytes, NO_BREAK_SPACE))
		hint = "; the file has a no-break space, which YAML does not take for a space";
	return fail(err, "this is not valid YAML: %s, at column %zu%s",
		    parser->problem ?: "out of memory", parser->problem_mark.column + 1, hint);
}

/* This comes first, since libyaml takes very long to load a document that is nested deeply. */
static int check_shape(struct document *document, yaml_parser_t *parser, struct error *err)
{
	int depth = 0, documents = 0;

	for (yaml_event_t event; yaml_parser_parse(parser, &event);) {
		yaml_event_type_t type = event.type;
		bool is_empty = type == YAML_SCALAR_EVENT && !event.data.scalar.length;

		document->line = event.start_mark.line;
		yaml_event_delete(&event);
		documents += type == YAML_DOCUMENT_START_EVENT;
		depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
		depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
		if (depth > document->max_depth)
			return fail(
				err,
				"there is a list or a mapping within a value that cannot have one");
		if (documents > 1 && (depth || (type == YAML_SCALAR_EVENT && !is_empty)))
			return fail(err, "there is a second document, and only one can be read");
		if (type == YAML_STREAM_END_EVENT)
			return 0;
	}
	return explain(document, parser, err);
}

static int load_nodes(struct document *document, yaml_parser_t *parser, struct error *err)
{
	return yaml_parser_load(parser, &document->yaml) ? 0 : explain(document, parser, err);
}

static int parse(struct document *document, __typeof__(load_nodes) *pass, struct error *err)
{
	yaml_parser_t parser;

	if (!yaml_parser_initialize(&parser))
		return fail(err, "out of memory");
	yaml_parser_set_input_string(&parser, (const uint8_t *)document->bytes, document->size);
	int result = pass(document, &parser, err);
	document->encoding = parser.encoding;
	yaml_parser_delete(&parser);
	return result;
}

int document_check(struct document *document, const char *text, struct error *err)
{
	document->bytes = text;
	document->size = strlen(text);
	return parse(document, check_shape, err);
}

static bool is_among(const char *text, const char *const *words)
{
	FOR_EACH_TEXT (word, words)
		if (strcasecmp(text, *word) == 0)
			return true;
	return false;
}

static bool is_null(const yaml_node_t *node)
{
	return document_text(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       is_among(document_text(node), (const char *[]){ "", "~", "null", NULL });
}

/* A template whose variable was not set leaves a blank, and no default can be right for that. */
static int refuse_nulls_in(struct document *document, const yaml_node_t *node, struct error *err)
{
	if (node->type == YAML_SEQUENCE_NODE) {
		FOR_EACH_ITEM (item, node)
			if (is_null(document_visit(document, *item)))
				return fail(err,
					    "an item of a list is blank or null; give it a value, "
					    "in quotes if it is '', '~' or 'null'");
	} else if (node->type == YAML_MAPPING_NODE) {
		FOR_EACH_PAIR (pair, node) {
			const yaml_node_t *value = document_visit(document, pair->value);
			const char *key = document_text(document_visit(document, pair->key));

			if (is_null(value))
				return fail(err, "%.80s has no value; give it one, or leave it out",
					    key ?: "a key");
		}
	}
	return 0;
}

/*
 * Some JSON is not YAML, above all a surrogate pair, which Python's json.dump() writes for an
 * emoji. If jansson takes the file, the document becomes jansson's own spelling of it.
 */
static bool adopt_json(struct document *document)
{
	const char *text = text_after(document->bytes, TEXT_BYTE_ORDER_MARK) ?: document->bytes;
	json_t *json = json_loadb(text, document->size - (size_t)(text - document->bytes),
				  JSON_REJECT_DUPLICATES, NULL);
	AUTO_FREE char *plain = json_dumps(json, JSON_REAL_PRECISION(15));
	struct document other = { .max_depth = document->max_depth, .has_no_lines = true };

	json_decref(json);
	if (!plain || document_check(&other, plain, &(struct error){ 0 }) < 0)
		return false;
	*document = other;
	plain = NULL;
	return true;
}

int document_load(struct document *document, FILE *file, const char *path, const yaml_node_t **top,
		  struct error *err)
{
	document->bytes =
		text_file_read_bytes(file, path, DOCUMENT_MAX_BYTES, &document->size, err);
	if (!document->bytes)
		return -1;
	if ((parse(document, check_shape, err) < 0 && !adopt_json(document)) ||
	    parse(document, load_nodes, err) < 0)
		return document_blame(document, path, err);
	for (const yaml_node_t *node = document->yaml.nodes.start; node < document->yaml.nodes.top;
	     node++)
		if (refuse_nulls_in(document, node, err) < 0)
			return document_blame(document, path, err);
	*top = yaml_document_get_root_node(&document->yaml);
	document->line = *top ? (*top)->start_mark.line : 0;
	if (*top && is_null(*top))
		*top = NULL;
	return 0;
}

int document_blame(const struct document *document, const char *path, struct error *err)
{
	if (document->has_no_lines)
		return fail_within(err, "%s: ", path);
	return fail_within(err, "%s, line %zu: ", path, document->line + 1);
}

const yaml_node_t *document_visit(struct document *document, int index)
{
	const yaml_node_t *node = yaml_document_get_node(&document->yaml, index);

	document->line = node->start_mark.line;
	return node;
}

char *document_text(const yaml_node_t *node)
{
	char *text = node->type == YAML_SCALAR_NODE ? (char *)node->data.scalar.value : NULL;

	return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

const char *document_key(struct document *document, const yaml_node_t *mapping,
			 const yaml_node_pair_t *pair, struct error *err)
{
	const char *key = document_text(document_visit(document, pair->key));

	if (!key)
		error_set(err, 0, "a key must be a word");
	for (const yaml_node_pair_t *other = mapping->data.mapping.pairs.start; key && other < pair;
	     other++) {
		if (strcmp(document_text(yaml_document_get_node(&document->yaml, other->key)),
			   key) == 0) {
			error_set(err, 0, "%s is given twice", key);
			return NULL;
		}
	}
	return key;
}

int document_read_flag(const char *name, const char *text, bool *flag, struct error *err)
{
	*flag = is_among(text, (const char *[]){ "true", "yes", "on", NULL });
	if (*flag || is_among(text, (const char *[]){ "false", "no", "off", NULL }))
		return 0;
	return fail(err, "%s is true or false, not '%s'", name, text);
}

int document_read_sequence(struct document *document, const char *name, const yaml_node_t *node,
			   const char *const **list, struct error *err)
{
	if (node->data.sequence.items.top - node->data.sequence.items.start > MAX_ITEMS)
		return fail(err, "%s has too many items; the limit is %d", name, MAX_ITEMS);
	FOR_EACH_ITEM (item, node) {
		const char *text = document_text(document_visit(document, *item));

		if (!text)
			return fail(err, "each item of %s must be text", name);
		if (text_list_append(list, text, err) < 0)
			return -1;
	}
	return 0;
}

int document_read_pairs(struct document *document, const char *name, const yaml_node_t *node,
			const char *const **list, struct error *err)
{
	size_t bytes = 0;

	if (node->data.mapping.pairs.top - node->data.mapping.pairs.start > MAX_ITEMS)
		return fail(err, "%s has too many items; the limit is %d", name, MAX_ITEMS);
	FOR_EACH_PAIR (pair, node) {
		const yaml_node_t *value = document_visit(document, pair->value);
		char *item = document_text(document_visit(document, pair->key));

		if (!item || !document_text(value))
			return fail(err, "each key and value of %s must be text", name);
		if (asprintf(&item, "%s=%s", item, document_text(value)) < 0)
			return fail(err, "out of memory");
		/* A YAML alias repeats a value at no cost in the file, so the total is limited. */
		bytes += strlen(item);
		if (text_list_append(list, item, err) < 0 || bytes > 2 * DOCUMENT_MAX_BYTES)
			return fail(err, "%s is too large", name);
	}
	return 0;
}
