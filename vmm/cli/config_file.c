#include "config_file.h"

#include <string.h>

#include "document.h"
#include "text.h"

#define PROGRAM_KEY "command"

struct reader {
	const struct parser *parser;
	const char *const **program;
	struct document document;
};

static int read_option(struct reader *reader, const struct option_spec *option,
		       const yaml_node_t *value, struct error *err)
{
	union option_value *place = option_value(option, reader->parser->values);
	char *text = document_text(value);
	bool flag;

	/* A program that keeps a count in a float writes it as 2.0. */
	if (text && option->type == OPTION_COUNT)
		text_cut_suffix(text, ".0");
	if (option_is_list(option) && value->type == YAML_SEQUENCE_NODE)
		return document_read_sequence(&reader->document, option->name, value, &place->list,
					      err);
	if (option->type == OPTION_PAIRS && value->type == YAML_MAPPING_NODE)
		return document_read_pairs(&reader->document, option->name, value, &place->list,
					   err);
	if (!text)
		return fail(err, "%s takes %s", option->name,
			    option_is_list(option) ? "text, or a list" : "one value");
	if (option->type != OPTION_FLAG)
		return parser_store(reader->parser, "", option, text, err);
	if (document_read_flag(option->name, text, &flag, err) < 0)
		return -1;
	place->number = flag;
	return 0;
}

static int read_program(struct reader *reader, const yaml_node_t *value, struct error *err)
{
	*reader->program = NULL;
	if (value->type != YAML_SEQUENCE_NODE)
		return fail(err, PROGRAM_KEY " is a list of words, such as [sh, -c, 'echo hello']");
	return document_read_sequence(&reader->document, PROGRAM_KEY, value, reader->program, err);
}

static int read_entry(struct reader *reader, const yaml_node_t *top, const yaml_node_pair_t *pair,
		      struct error *err)
{
	const yaml_node_t *value = document_visit(&reader->document, pair->value);
	const char *key = document_key(&reader->document, top, pair, err);

	if (!key)
		return -1;
	const struct option_spec *option = parser_find(reader->parser, key);
	bool is_program = reader->program && strcmp(key, PROGRAM_KEY) == 0;
	if (!option && !is_program)
		return parser_refuse(reader->parser, "", key, err);
	if (strcmp(key, "config") == 0 || strcmp(key, "help") == 0)
		return fail(err, "%s is only for the command line", key);
	return is_program ? read_program(reader, value, err)
			  : read_option(reader, option, value, err);
}

static int read_mapping(struct reader *reader, const yaml_node_t *top, struct error *err)
{
	if (!top)
		return 0;
	if (top->type != YAML_MAPPING_NODE)
		return fail(err, "this must be a mapping of options, such as memory: 1G");
	FOR_EACH_PAIR (pair, top)
		if (read_entry(reader, top, pair, err) < 0)
			return -1;
	return 0;
}

int config_file_read(const char *path, const struct parser *parser, const char *const **program,
		     struct error *err)
{
	struct reader reader = { parser, program, { .max_depth = 2 } };
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	const yaml_node_t *top;

	if (document_load(&reader.document, file, path, &top, err) < 0)
		return -1;
	return read_mapping(&reader, top, err) < 0 ? document_blame(&reader.document, path, err)
						   : 0;
}
