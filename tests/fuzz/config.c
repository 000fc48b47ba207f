/* What people write: a --config file, an image's definition, and a command line. */
#include "config_file.h"
#include "definition.h"
#include "fuzz.h"
#include "options.h"

#define MAX_WORDS 32

__typeof__(fopen) __wrap_fopen;

static struct iovec contents;

/* Whatever file is named, this is what it holds. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
	(void)path;
	return fdopen(file_holding(contents), mode);
}

void fuzz_one(struct input *input)
{
	static struct invocation invocation;
	static struct definition definition;
	uint64_t kind = take_below(input, 3);
	const struct command *command = &commands[take_below(input, COMMAND_COUNT)];
	const struct parser parser = { options, BIT(command - commands), "vmm", &invocation,
				       .has_go_syntax = false };
	const char *const **program = &invocation.command.arguments;
	char *words[MAX_WORDS + 1] = { 0 };

	contents = kind == 2 ? take_piece(input) : take_rest(input);
	for (size_t i = 0; i < MAX_WORDS && input->left; i++)
		words[i] = copy_as_text(take_piece(input));
	problem.text[0] = '\0';
	int result =
		kind == 0   ? config_file_read("file", &parser, program, &problem)
		: kind == 1 ? definition_read(file_holding(contents), "file", &definition, &problem)
			    : options_parse(command, words, &invocation, &problem);
	HOLDS(result == 0 || problem.text[0]);
}
