#include "options.h"

#include <string.h>

#include "config_file.h"
#include "decode.h"
#include "document.h"
#include "env_file.h"
#include "quantity.h"
#include "suggestion.h"
#include "text.h"

#define DEFAULT_GRACE_MS 10000
#define MAX_CLOUD_CONFIG_DEPTH 64

const struct option_spec *options_find(const struct command *command, const char *name)
{
	FOR_EACH_OPTION (option, command)
		if (strcmp(option->name, name) == 0)
			return option;
	return NULL;
}

int options_refuse(const struct command *command, const char *dashes, const char *name,
		   struct error *err)
{
	struct suggestion closest = { .typed = name };
	const struct command *owner = NULL;

	FOR_EACH_OPTION (option, command)
		suggestion_offer(&closest, option->name);
	FOR_EACH (other, commands)
		if (!owner && options_find(other, name))
			owner = other;
	/* Another command's option is no typo, unless it starts like the closest of ours. */
	if (closest.best && (!owner || closest.best[0] == name[0]))
		return fail(err, "there is no option %s%s; did you mean %s%s?", dashes, name,
			    dashes[0] ? "--" : "", closest.best);
	if (owner)
		return fail(err, "vmm %s has no option %s%s, though vmm %s has", command->name,
			    dashes, name, owner->name);
	return fail(err, "there is no option %s%s; see --help", dashes, name);
}

/* Returns what was expected, or NULL if that is what TEXT is. */
static const char *parse_number(enum option_type type, const char *text, uint64_t *number)
{
	switch (type) {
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

int options_store(const struct option_spec *option, const char *text, struct invocation *invocation,
		  struct error *err)
{
	void *place = (char *)invocation + option->offset;
	uint64_t *number = place;

	if (option->type == OPTION_FLAG) {
		*(bool *)place = true;
		return text ? fail(err, "--%s takes no value", option->name) : 0;
	}
	if (!text)
		return fail(err, "--%s needs a value: --%s %s", option->name, option->name,
			    option->value_name);
	if (option->type == OPTION_LIST)
		return text_list_append(place, text, err);
	if (option->type == OPTION_STRING) {
		*(const char **)place = text;
		return 0;
	}
	if (option->is_limit && strcmp(text, "none") == 0) {
		*number = VMM_UNLIMITED;
		return 0;
	}
	const char *expected = parse_number(option->type, text, number);
	if (!expected && option->is_limit && !*number)
		expected = "above zero; for no limit, give none";
	return expected ? fail(err, "--%s '%s' is not %s", option->name, text, expected) : 0;
}

struct parser {
	const struct command *command;
	char **next;
	struct invocation *invocation;
};

/* ATTACHED came in the option's own word. Otherwise the next word is its value, if it needs one. */
static int take(struct parser *parser, const struct option_spec *option, const char *attached,
		struct error *err)
{
	if (!attached && option->type != OPTION_FLAG && *parser->next &&
	    strcmp(*parser->next, "--") != 0)
		attached = *parser->next++;
	return options_store(option, attached, parser->invocation, err);
}

/* --name, --name VALUE or --name=VALUE. */
static int parse_long(struct parser *parser, const char *word, struct error *err)
{
	const char *equals = strchr(word, '=');
	char name[64] = "";

	text_append(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	const struct option_spec *option = options_find(parser->command, name);
	return option ? take(parser, option, equals ? equals + 1 : NULL, err)
		      : options_refuse(parser->command, "--", name, err);
}

static const struct option_spec *find_letter(const struct command *command, char letter)
{
	FOR_EACH_OPTION (option, command)
		if (option->letter == letter)
			return option;
	return NULL;
}

/* -i, -it, -e VALUE or -eVALUE. */
static int parse_letters(struct parser *parser, const char *word, struct error *err)
{
	/* Such as -memory, which would otherwise be -m with a strange value. */
	if (options_find(parser->command, word))
		return options_refuse(parser->command, "-", word, err);
	for (const char *letter = word; *letter; letter++) {
		const struct option_spec *option = find_letter(parser->command, *letter);

		if (!option)
			return options_refuse(parser->command, "-", word, err);
		if (option->type != OPTION_FLAG)
			return take(parser, option, letter[1] ? letter + 1 : NULL, err);
		take(parser, option, NULL, err);
	}
	return 0;
}

/* Options may come before, between and after the operands, but not after a program's name. */
static int parse_words(struct parser parser, struct error *err)
{
	const struct command *command = parser.command;
	struct invocation *invocation = parser.invocation;
	bool takes_options = true;

	for (size_t count = 0; *parser.next;) {
		char *word = *parser.next++;
		int result = 0;

		if (takes_options && strcmp(word, "--") == 0) {
			takes_options = false;
		} else if (takes_options && word[0] == '-' && word[1]) {
			result = word[1] == '-' ? parse_long(&parser, word + 2, err)
						: parse_letters(&parser, word + 1, err);
		} else if (count < command->most_operands) {
			invocation->operands[count++] = word;
		} else if (command->takes_program) {
			invocation->command.arguments = (const char *const *)parser.next - 1;
			break;
		} else {
			result = fail(err, "vmm %s has no use for '%s'; its usage is: vmm %s %s",
				      command->name, word, command->name, command->usage);
		}
		if (result < 0)
			return -1;
	}
	return 0;
}

/* A bare NAME takes our own value, and is left out if we have none. */
static void inherit_variables(const char **list)
{
	const char **kept = list;

	for (; *list; list++) {
		const char *value = strchr(*list, '=') ? NULL : getenv(*list);

		if (value)
			*kept++ = value - strlen(*list) - 1; /* the start of its NAME=VALUE */
		else if (strchr(*list, '='))
			*kept++ = *list;
	}
	*kept = NULL;
}

/* The later of two values holds, and -e overrides the files wherever it stands. */
static int gather_variables(struct invocation *invocation, struct error *err)
{
	const char *const *variables = NULL;

	FOR_EACH_TEXT (file, invocation->env_files)
		if (env_file_read(*file, &variables, err) < 0)
			return -1;
	FOR_EACH_TEXT (variable, invocation->command.environment)
		if (text_list_append(&variables, *variable, err) < 0)
			return -1;
	if (variables)
		inherit_variables((const char **)variables);
	invocation->command.environment = variables;
	return 0;
}

/* cloud-init would take a file that is not YAML for an empty one, and call that a success. */
static int read_cloud_config(const char *path, struct vmm_config *config, struct error *err)
{
	struct document document = { .max_depth = MAX_CLOUD_CONFIG_DEPTH };

	config->cloud_init = decode_file(path, DOCUMENT_MAX_BYTES, err);
	if (!config->cloud_init)
		return -1;
	bool is_yaml = text_after(config->cloud_init + strspn(config->cloud_init, " \t\r\n"),
				  "#cloud-config");
	return is_yaml && document_check(&document, config->cloud_init, err) < 0
		       ? document_blame(&document, path, err)
		       : 0;
}

/* Turns what is not stored as libvmm wants it into that. */
static int finish(const struct command *command, struct invocation *invocation, struct error *err)
{
	const char *jail = invocation->jail;

	if (command->least_operands && !invocation->operands[command->least_operands - 1])
		return fail(err, "something is missing; the usage is: vmm %s %s", command->name,
			    command->usage);
	if (jail && strcmp(jail, "strict") == 0)
		invocation->config.jail = VMM_JAIL_STRICT;
	else if (jail && strcmp(jail, "best") != 0)
		return fail(err, "--jail is best or strict, not '%s'; it cannot be turned off",
			    jail);
	if (gather_variables(invocation, err) < 0)
		return -1;
	invocation->config.read_only = invocation->read_only;
	invocation->config.copy_verbatim = invocation->verbatim;
	invocation->config.init = invocation->init;
	return invocation->cloud_init
		       ? read_cloud_config(invocation->cloud_init, &invocation->config, err)
		       : 0;
}

int options_parse(const struct command *command, char **words, struct invocation *invocation,
		  struct error *err)
{
	struct parser parser = { command, words, invocation };
	size_t count = 0;

	while (words[count])
		count++;
	const struct invocation defaults = {
		.operands = calloc(count + command->least_operands + 1, sizeof(char *)),
		.config = { .size = sizeof(defaults.config), .warn = say_warning },
		.command.size = sizeof(defaults.command),
		.grace_ms = DEFAULT_GRACE_MS,
		.keep_logs_ms = KEEP_LOGS_AS_USUAL,
	};
	*invocation = defaults;
	if (!defaults.operands)
		return fail_errno(err, "cannot keep the options");
	if (parse_words(parser, err) < 0)
		return -1;
	if (invocation->help)
		return 0;
	/* The words override the files wherever they stand, so they are read again last. */
	const char *const *files = invocation->config_files;
	if (files)
		*invocation = defaults;
	FOR_EACH_TEXT (file, files)
		if (config_file_read(*file, command, invocation, err) < 0)
			return -1;
	return files && parse_words(parser, err) < 0 ? -1 : finish(command, invocation, err);
}
