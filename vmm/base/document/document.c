#include "document.h"

#include <string.h>

#include "text.h"

#define MAX_ITEMS 4096
#define NO_BREAK_SPACE "\xc2\xa0"

static unsigned read_escape(const char *text)
{
	char digits[5] = "";

	if (!text_after(text, "\\u") || strspn(text + 2, "0123456789abcdefABCDEF") < 4)
		return 0;
	memcpy(digits, text + 2, 4);
	return (unsigned)strtoul(digits, NULL, 16);
}

/* JSON writes a character past U+FFFF as two escapes, and YAML as one, which is shorter. */
static void join_surrogates(char *text)
{
	const size_t escape_size = strlen("\\uXXXX");
	char *out = text;

	for (const char *in = text; *in;) {
		unsigned high = read_escape(in);
		unsigned low = high >> 10 == 0xd800 >> 10 ? read_escape(in + escape_size) : 0;

		if (low >> 10 == 0xdc00 >> 10) {
			in += 2 * escape_size;
			out += snprintf(out, 2 * escape_size, "\\U%08x",
					0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
			continue;
		}
		if (*in == '\\' && in[1])
			*out++ = *in++;
		*out++ = *in++;
	}
	*out = '\0';
}

/* JSON allows a tab wherever it allows a space, and none within a string. */
static void make_json_yaml(char *text)
{
	if (text[strspn(text, " \t\r\n")] != '{')
		return;
	join_surrogates(text);
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
}

static size_t break_size(const char *text)
{
	return text_after(text, "\r\n") ? 2 : *text == '\r' || *text == '\n';
}

/* The parser's own words do not name a character that nobody can see. */
static int explain(struct document *document, const yaml_parser_t *parser, const char *text,
		   struct error *err)
{
	bool is_offset = parser->error == YAML_READER_ERROR;
	const char *line = text, *hint = "";

	for (document->line = 0; is_offset || document->line < parser->problem_mark.line;
	     document->line++) {
		const char *end = line + strcspn(line, "\r\n");

		if (!*end || (is_offset && end >= text + parser->problem_offset))
			break;
		line = end + break_size(end);
	}
	if (line[strspn(line, " ")] == '\t')
		hint = "; indent with spaces, not tabs";
	else if (strstr(text, NO_BREAK_SPACE))
		hint = "; the file has a no-break space, which YAML does not take for a space";
	return fail(err, "this is neither YAML nor JSON: %s, at '%.*s'%s",
		    parser->problem ?: "out of memory", (int)MIN(strcspn(line, "\r\n"), 40), line,
		    hint);
}

/* Before the text is loaded, which takes the parser very long if it is nested deeply. */
static int check_shape(struct document *document, yaml_parser_t *parser, const char *text,
		       struct error *err)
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
	return explain(document, parser, text, err);
}

static int load(struct document *document, const char *text, bool for_real, struct error *err)
{
	yaml_parser_t parser;

	if (!yaml_parser_initialize(&parser))
		return fail(err, "out of memory");
	yaml_parser_set_input_string(&parser, (const uint8_t *)text, strlen(text));
	int result = !for_real ? check_shape(document, &parser, text, err)
		     : yaml_parser_load(&parser, &document->yaml)
			     ? 0
			     : explain(document, &parser, text, err);
	yaml_parser_delete(&parser);
	return result;
}

int document_check(struct document *document, const char *text, struct error *err)
{
	return load(document, text, false, err);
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

int document_load(struct document *document, char *text, const yaml_node_t **top, struct error *err)
{
	make_json_yaml(text);
	if (load(document, text, false, err) < 0 || load(document, text, true, err) < 0)
		return -1;
	for (const yaml_node_t *node = document->yaml.nodes.start; node < document->yaml.nodes.top;
	     node++)
		if (refuse_nulls_in(document, node, err) < 0)
			return -1;
	*top = yaml_document_get_root_node(&document->yaml);
	document->line = *top ? (*top)->start_mark.line : 0;
	if (*top && is_null(*top))
		*top = NULL;
	return 0;
}

int document_blame(const struct document *document, const char *path, struct error *err)
{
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
		/* An alias can repeat a value at no cost in the file. */
		bytes += strlen(item);
		if (text_list_append(list, item, err) < 0 || bytes > 2 * DOCUMENT_MAX_BYTES)
			return fail(err, "%s is too large", name);
	}
	return 0;
}
