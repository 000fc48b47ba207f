#include "options.h"

#include <string.h>

#include "config_file.h"
#include "document.h"
#include "env_file.h"
#include "text.h"
#include "text_file.h"

#define DEFAULT_GRACE_MS 10000
#define MAX_CLOUD_CONFIG_DEPTH 64

static const char *find_owner(const char *name)
{
	FOR_EACH (command, commands)
		FOR_EACH_OPTION (option, command)
			if (strcmp(option->name, name) == 0)
				return command->name;
	return NULL;
}

static int read_words(const struct command *command, struct parser parser, struct error *err)
{
	struct invocation *invocation = parser.values;

	if (parser_read(&parser, invocation->operands, command->most_operands, err) < 0)
		return -1;
	if (*parser.next && !command->takes_program)
		return fail(err, "%s has no use for '%s'; the usage is: vmm %s %s", command->name,
			    *parser.next, command->name, command->usage);
	if (*parser.next)
		invocation->command.arguments = (const char *const *)parser.next;
	return 0;
}

static int check_operands(const struct command *command, char **operands, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(command->needs) && command->needs[i]; i++)
		if (!operands[i])
			return fail(err, "%s needs %s; the usage is: vmm %s %s", command->name,
				    command->needs[i], command->name, command->usage);
	return 0;
}

/* A bare NAME takes its value from our environment, and is left out if it is not set there. */
static void inherit_variables(const char **list)
{
	const char **kept = list;

	for (; *list; list++) {
		const char *value = strchr(*list, '=') ? NULL : getenv(*list);

		if (value)
			*kept++ = value - strlen(*list) - 1; /* That is its whole NAME=VALUE. */
		else if (strchr(*list, '='))
			*kept++ = *list;
	}
	*kept = NULL;
}

/* The later of two values wins, and -e overrides the files wherever it stands. */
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
static int read_cloud_config(struct vmm_config *config, struct error *err)
{
	const char *path = config->cloud_init;
	struct document document = { .max_depth = MAX_CLOUD_CONFIG_DEPTH };

	config->cloud_init = text_file_read(path, DOCUMENT_MAX_BYTES, err);
	if (!config->cloud_init)
		return fail_within(err, "--cloud-init: ");
	bool is_yaml = text_after(config->cloud_init + strspn(config->cloud_init, " \t\r\n"),
				  "#cloud-config");
	return is_yaml && document_check(&document, config->cloud_init, err) < 0
		       ? document_blame(&document, path, err)
		       : 0;
}

/* Has libvmm's messages name an option by its flag or, if only a file gave it, by its key there. */
static int choose_names(const struct command *command, const struct invocation *typed,
			const struct invocation *invocation, struct error *err)
{
	static const char *const only_flags[] = { NULL };
	const char *const *names = NULL;
	char *name;

	FOR_EACH_OPTION (option, command) {
		if (option_value(option, typed)->number ||
		    !option_value(option, invocation)->number)
			continue;
		if (asprintf(&name, "--%s=%s", option->name, option->name) < 0 ||
		    text_list_append(&names, name, err) < 0)
			return fail(err, "out of memory");
	}
	vmm_set_names(names ?: only_flags);
	return 0;
}

int options_parse(const struct command *command, char **words, struct invocation *invocation,
		  struct error *err)
{
	char name[32] = "vmm ";
	const struct parser parser = { options, BIT(command - commands), name, invocation,
				       words,	.find_owner = find_owner };
	size_t count = 0;

	text_append(name, sizeof(name), "%s", command->name);
	while (words[count])
		count++;
	const struct invocation defaults = {
		.operands = calloc(count + 1, sizeof(char *)),
		.config = { .size = sizeof(defaults.config), .warn = say_warning },
		.command.size = sizeof(defaults.command),
		.grace_ms = DEFAULT_GRACE_MS,
		.keep_logs_ms = KEEP_LOGS_DEFAULT,
	};
	*invocation = defaults;
	if (!defaults.operands)
		return fail(err, "out of memory");
	if (read_words(command, parser, err) < 0)
		return -1;
	if (invocation->help)
		return 0;
	/* The words override the files wherever they stand, so they are read again last. */
	const struct invocation typed = *invocation;
	const char *const *files = typed.config_files;
	if (files)
		*invocation = defaults;
	FOR_EACH_TEXT (file, files)
		if (config_file_read(*file, &parser,
				     command->takes_program ? &invocation->command.arguments : NULL,
				     err) < 0)
			return -1;
	if ((files && read_words(command, parser, err) < 0) ||
	    check_operands(command, invocation->operands, err) < 0 ||
	    choose_names(command, &typed, invocation, err) < 0 ||
	    gather_variables(invocation, err) < 0)
		return -1;
	return invocation->config.cloud_init ? read_cloud_config(&invocation->config, err) : 0;
}
