#include "parser.h"

#include <string.h>

#include "quantity.h"
#include "suggestion.h"
#include "text.h"
#include "vmm.h"

/* Finds an option by its long name or, if NAME is NULL, by its letter. */
static const struct option_spec *find(const struct parser *parser, const char *name, char letter)
{
	FOR_EACH_OPTION_IN (option, parser->options)
		if (option->commands & parser->command &&
		    (name ? strcmp(option->name, name) == 0 : option->letter == letter))
			return option;
	return NULL;
}

const struct option_spec *parser_find(const struct parser *parser, const char *name)
{
	return find(parser, name, 0);
}

int parser_refuse(const struct parser *parser, const char *dashes, const char *name,
		  struct error *err)
{
	const char *owner = parser->find_owner ? parser->find_owner(name) : NULL;
	struct suggestion closest = { .typed = name };

	FOR_EACH_OPTION_IN (option, parser->options)
		if (option->commands & parser->command)
			suggestion_offer(&closest, option->name);
	/* Another command's option is no typo, unless it starts like the closest of ours. */
	if (closest.best && (!owner || closest.best[0] == name[0]))
		return fail(err, "there is no option %s%s; did you mean %s%s?", dashes, name,
			    dashes[0] ? "--" : "", closest.best);
	if (owner)
		return fail(err, "%s has no option %s%s, though vmm %s has", parser->name, dashes,
			    name, owner);
	return fail(err, "there is no option %s%s; see --help", dashes, name);
}

/* Returns NULL on success, and otherwise a description of what TEXT should have been. */
static const char *parse_number(enum option_type type, const char *text, uint64_t *number)
{
	switch (type) {
	case OPTION_JAIL:
		*number = strcmp(text, "strict") == 0 ? VMM_JAIL_STRICT : VMM_JAIL_BEST;
		return *number || strcmp(text, "best") == 0
			       ? NULL
			       : "best or strict; the jail cannot be turned off";
	case OPTION_COUNT:
		return text_to_number(text, UINT32_MAX, number) && *number ? NULL
									   : "a count, such as 2";
	case OPTION_DURATION:
		return quantity_parse_duration(text, number)
			       ? NULL
			       : "a duration, such as 30s, 500ms or 1h30m";
	case OPTION_CPUS:
		return quantity_parse_cpus(text, number) && *number
			       ? NULL
			       : "a share of the CPU, such as 0.5 or 50%";
	case OPTION_RATE:
		return quantity_parse_rate(text, number) && *number
			       ? NULL
			       : "a size for each second, such as 50M";
	default:
		return quantity_parse_size(text, type == OPTION_MEMORY ? MIB : 1, number) && *number
			       ? NULL
			       : "a size, such as 512M or 2G";
	}
}

int parser_store(const struct parser *parser, const char *dashes, const struct option_spec *option,
		 const char *text, struct error *err)
{
	union option_value *value = option_value(option, parser->values);
	const char *expected = NULL;

	if (option_is_list(option))
		return text_list_append(&value->list, text, err);
	if (option->type == OPTION_STRING || option->type == OPTION_DOCUMENT)
		value->string = text;
	else if (option->is_limit && strcmp(text, "none") == 0)
		value->number = VMM_UNLIMITED;
	else
		expected = parse_number(option->type, text, &value->number);
	if (!expected && option->is_limit && !value->number)
		expected = "above zero; for no limit, give none";
	return expected ? fail(err, "%s%s '%s' is not %s", dashes, option->name, text, expected)
			: 0;
}

/* TEXT is the value if that came in the option's own word. Otherwise the next word may be. */
static int take(struct parser *parser, const struct option_spec *option, const char *text,
		struct error *err)
{
	if (option->type == OPTION_FLAG) {
		option_value(option, parser->values)->number = !text || strcmp(text, "false") != 0;
		return text && !parser->has_go_syntax
			       ? fail(err, "--%s takes no value", option->name)
			       : 0;
	}
	if (!text && *parser->next && strcmp(*parser->next, "--") != 0)
		text = *parser->next++;
	return text ? parser_store(parser, "--", option, text, err)
		    : fail(err, "--%s needs a value: --%s %s", option->name, option->name,
			   option->value_name ?: "VALUE");
}

/* Reads --name, --name VALUE, --name=VALUE, -i, -it, -e VALUE or -eVALUE. */
static int read_option(struct parser *parser, const char *word, struct error *err)
{
	const char *dashes = word[1] == '-' ? "--" : "-", *rest = word + strlen(dashes);
	const char *equals = strchr(rest, '=');
	bool is_long = dashes[1] || parser->has_go_syntax;
	char name[64] = "";

	text_append(name, sizeof(name), "%.*s", (int)strcspn(rest, "="), rest);
	const struct option_spec *option =
		find(parser, parser->has_go_syntax && strlen(name) == 1 ? NULL : name, name[0]);
	if (option && is_long)
		return take(parser, option, equals ? equals + 1 : NULL, err);
	/* Letters that spell a long name, as in -memory, are a mistake and not -m with a value. */
	if (is_long || parser_find(parser, rest))
		return parser_refuse(parser, dashes, name, err);
	for (; *rest; rest++) {
		option = find(parser, NULL, *rest);
		if (!option)
			return parser_refuse(parser, dashes, name, err);
		if (option->type != OPTION_FLAG)
			return take(parser, option, rest[1] ? rest + 1 : NULL, err);
		take(parser, option, NULL, err);
	}
	return 0;
}

int parser_read(struct parser *parser, char **operands, size_t most, struct error *err)
{
	bool takes_options = true;

	for (size_t count = 0; *parser->next;) {
		char *word = *parser->next;
		bool is_option = takes_options && word[0] == '-' && word[1];

		if (!is_option && count == most)
			break;
		parser->next++;
		if (!is_option)
			operands[count++] = word;
		else if (strcmp(word, "--") == 0)
			takes_options = false;
		else if (read_option(parser, word, err) < 0)
			return -1;
	}
	return 0;
}
