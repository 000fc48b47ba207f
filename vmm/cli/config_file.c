/* JSON is read as the YAML that it nearly is, since only that parser gives each key's line. */
#include "config_file.h"

#include <string.h>
#include <yaml.h>

#include "decode.h"
#include "options.h"
#include "text.h"

#define MAX_BYTES MIB
#define MAX_DEPTH 2
#define MAX_ITEMS 4096
#define NO_BREAK_SPACE "\xc2\xa0"
#define PROGRAM_KEY "command"

struct reader {
	const struct command *command;
	struct invocation *invocation;
	yaml_document_t document;
	size_t line; /* of what is being read, from 0 */
};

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
static int explain(struct reader *reader, const yaml_parser_t *parser, const char *text,
		   struct error *err)
{
	bool is_offset = parser->error == YAML_READER_ERROR;
	const char *line = text, *hint = "";

	for (reader->line = 0; is_offset || reader->line < parser->problem_mark.line;
	     reader->line++) {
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
static int check_shape(struct reader *reader, yaml_parser_t *parser, const char *text,
		       struct error *err)
{
	int depth = 0, documents = 0;

	for (yaml_event_t event; yaml_parser_parse(parser, &event);) {
		yaml_event_type_t type = event.type;
		bool is_empty = type == YAML_SCALAR_EVENT && !event.data.scalar.length;

		reader->line = event.start_mark.line;
		yaml_event_delete(&event);
		documents += type == YAML_DOCUMENT_START_EVENT;
		depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
		depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
		if (depth > MAX_DEPTH)
			return fail(err, "no option has a list or a mapping within its value");
		if (documents > 1 && (depth || (type == YAML_SCALAR_EVENT && !is_empty)))
			return fail(err, "there is a second document, and only one can be read");
		if (type == YAML_STREAM_END_EVENT)
			return 0;
	}
	return explain(reader, parser, text, err);
}

static int load(struct reader *reader, const char *text, bool for_real, struct error *err)
{
	yaml_parser_t parser;

	if (!yaml_parser_initialize(&parser))
		return fail(err, "out of memory");
	yaml_parser_set_input_string(&parser, (const uint8_t *)text, strlen(text));
	int result = !for_real ? check_shape(reader, &parser, text, err)
		     : yaml_parser_load(&parser, &reader->document)
			     ? 0
			     : explain(reader, &parser, text, err);
	yaml_parser_delete(&parser);
	return result;
}

static const yaml_node_t *visit(struct reader *reader, int index)
{
	const yaml_node_t *node = yaml_document_get_node(&reader->document, index);

	reader->line = node->start_mark.line;
	return node;
}

/* NULL if it is not one value, or is one that no option can hold. */
static char *text_of(const yaml_node_t *node)
{
	char *text = node->type == YAML_SCALAR_NODE ? (char *)node->data.scalar.value : NULL;

	return text && strlen(text) == node->data.scalar.length ? text : NULL;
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
	return text_of(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       is_among(text_of(node), (const char *[]){ "", "~", "null", NULL });
}

static int read_flag(const char *name, const char *text, bool *flag, struct error *err)
{
	*flag = is_among(text, (const char *[]){ "true", "yes", "on", NULL });
	if (*flag || is_among(text, (const char *[]){ "false", "no", "off", NULL }))
		return 0;
	return fail(err, "%s is true or false, not '%s'", name, text);
}

static int read_sequence(struct reader *reader, const char *name, const yaml_node_t *node,
			 const char *const **list, struct error *err)
{
	if (node->data.sequence.items.top - node->data.sequence.items.start > MAX_ITEMS)
		return fail(err, "%s has too many items; the limit is %d", name, MAX_ITEMS);
	for (const int *item = node->data.sequence.items.start;
	     item < node->data.sequence.items.top; item++) {
		const char *text = text_of(visit(reader, *item));

		if (!text)
			return fail(err, "each item of %s must be text", name);
		if (options_append(list, text, err) < 0)
			return -1;
	}
	return 0;
}

/* KEY: VALUE is the item KEY=VALUE, and a KEY with no value is the item KEY. */
static int read_pairs(struct reader *reader, const char *name, const yaml_node_t *node,
		      const char *const **list, struct error *err)
{
	size_t bytes = 0;

	if (node->data.mapping.pairs.top - node->data.mapping.pairs.start > MAX_ITEMS)
		return fail(err, "%s has too many items; the limit is %d", name, MAX_ITEMS);
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const yaml_node_t *value = visit(reader, pair->value);
		char *item = text_of(visit(reader, pair->key));

		if (!item || !text_of(value))
			return fail(err, "each key and value of %s must be text", name);
		if (!is_null(value) && asprintf(&item, "%s=%s", item, text_of(value)) < 0)
			return fail(err, "out of memory");
		/* An alias can repeat a value at no cost in the file. */
		bytes += strlen(item);
		if (options_append(list, item, err) < 0 || bytes > 2 * MAX_BYTES)
			return fail(err, "%s is too large", name);
	}
	return 0;
}

static int read_option(struct reader *reader, const struct option_spec *option,
		       const yaml_node_t *value, struct error *err)
{
	void *place = (char *)reader->invocation + option->offset;
	char *text = text_of(value);

	/* As a program writes a whole number that it holds as a float. */
	if (text && option->type == OPTION_COUNT)
		text_cut_suffix(text, ".0");
	if (option->type == OPTION_LIST && value->type == YAML_SEQUENCE_NODE)
		return read_sequence(reader, option->name, value, place, err);
	if (option->type == OPTION_LIST && value->type == YAML_MAPPING_NODE &&
	    strchr(option->value_name, '='))
		return read_pairs(reader, option->name, value, place, err);
	if (!text)
		return fail(err, "%s takes %s", option->name,
			    option->type == OPTION_LIST ? "text, or a list" : "one value");
	return option->type == OPTION_FLAG ? read_flag(option->name, text, place, err)
					   : options_store(option, text, reader->invocation, err);
}

static int read_program(struct reader *reader, const yaml_node_t *value, struct error *err)
{
	reader->invocation->command.arguments = NULL;
	if (value->type != YAML_SEQUENCE_NODE)
		return fail(err, PROGRAM_KEY " is a list of words, such as [sh, -c, 'echo hello']");
	return read_sequence(reader, PROGRAM_KEY, value, &reader->invocation->command.arguments,
			     err);
}

static int read_entry(struct reader *reader, const yaml_node_t *top, const yaml_node_pair_t *pair,
		      struct error *err)
{
	const yaml_node_t *value = visit(reader, pair->value);
	const char *key = text_of(visit(reader, pair->key));

	if (!key)
		return fail(err, "a key must be the name of an option");
	const struct option_spec *option = options_find(reader->command, key);
	bool is_program = reader->command->takes_program && strcmp(key, PROGRAM_KEY) == 0;
	if (!option && !is_program)
		return options_refuse(reader->command, "", key, err);
	if (is_among(key, (const char *[]){ "config", "help", NULL }))
		return fail(err, "%s is only for the command line", key);
	for (const yaml_node_pair_t *other = top->data.mapping.pairs.start; other < pair; other++)
		if (strcmp(text_of(yaml_document_get_node(&reader->document, other->key)), key) ==
		    0)
			return fail(err, "%s is given twice", key);
	if (is_null(value))
		return 0;
	return is_program ? read_program(reader, value, err)
			  : read_option(reader, option, value, err);
}

static int read_text(struct reader *reader, char *text, struct error *err)
{
	make_json_yaml(text);
	if (load(reader, text, false, err) < 0 || load(reader, text, true, err) < 0)
		return -1;
	const yaml_node_t *top = yaml_document_get_root_node(&reader->document);
	if (!top || is_null(top))
		return 0;
	reader->line = top->start_mark.line;
	if (top->type != YAML_MAPPING_NODE)
		return fail(err, "this must be a mapping of options, such as memory: 1G");
	for (const yaml_node_pair_t *pair = top->data.mapping.pairs.start;
	     pair < top->data.mapping.pairs.top; pair++)
		if (read_entry(reader, top, pair, err) < 0)
			return -1;
	return 0;
}

int config_file_read(const char *path, const struct command *command, struct invocation *invocation,
		     struct error *err)
{
	/* The document stays, since the options point into it. */
	struct reader reader = { command, invocation, .line = 0 };
	AUTO_FREE char *text = decode_file(path, MAX_BYTES, err);

	if (!text)
		return -1;
	return read_text(&reader, text, err) < 0
		       ? fail_within(err, "%s, line %zu: ", path, reader.line + 1)
		       : 0;
}
