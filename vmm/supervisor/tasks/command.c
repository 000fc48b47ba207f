#include "command.h"

#include <limits.h>
#include <string.h>

#include "errand.h"
#include "text.h"
#include "text_stream.h"
#include "wire.h"

static const char *const actions[] = {
	[VMM_FILE_READ] = "read",
	[VMM_FILE_WRITE] = "write",
	[VMM_FILE_STAT] = "stat",
	[VMM_FILE_LIST] = "list",
	[VMM_FILE_MAKE_DIRECTORY] = "make-directory",
	[VMM_FILE_MOVE] = "move",
	[VMM_FILE_REMOVE] = "remove",
	[VMM_FILE_WATCH] = "watch",
};

const char *command_name_action(const struct request *request)
{
	return request->kind == ORDER_DIAL	? "dial"
	       : request->kind == ORDER_ARRANGE ? "arrange"
						: actions[request->file.action];
}

int command_check_environment(const char *const *environment, struct error *err)
{
	FOR_EACH_TEXT (item, environment)
		if (**item == '=' || !strchr(*item, '='))
			return fail_as(err, VMM_ERROR_INVALID,
				       "the variable '%s' is not NAME=VALUE", *item);
	return 0;
}

static void put(FILE *file, enum wire_field kind, const char *text)
{
	if (text)
		fprintf(file, "%c%s%c", kind, text, '\0');
}

static void put_all(FILE *file, enum wire_field kind, const char *const *list)
{
	FOR_EACH_TEXT (item, list)
		put(file, kind, *item);
}

/* Of two fields for one thing, the agent takes the later. */
static void put_surroundings(FILE *file, const struct vmm_command *command)
{
	put_all(file, WIRE_VARIABLE, command->environment);
	put(file, WIRE_DIRECTORY, command->directory);
	put(file, WIRE_USER, command->user);
}

static void put_copy(FILE *file, const struct request *request, const char *directory)
{
	const struct vmm_copy *copy = &request->copy;
	bool inward = request->kind == ORDER_COPY_IN;

	put(file, WIRE_SOURCE, copy->source);
	put(file, WIRE_DESTINATION, inward ? copy->destination : NULL);
	put(file, WIRE_PARENTS, copy->make_parents ? "" : NULL);
	put(file, WIRE_PLAIN, request->flags & REQUEST_PLAIN_COPY ? "" : NULL);
	put_all(file, WIRE_EXCLUDE, inward ? NULL : copy->exclude);
	put(file, WIRE_USER, copy->user);
	/* Only where it matters, since this may be the copy that makes the directory. */
	if ((inward ? copy->destination : copy->source)[0] != '/')
		put(file, WIRE_DIRECTORY, directory);
}

static bool is_relative(const char *path)
{
	return path && path[0] != '/';
}

static void put_errand(FILE *file, const struct request *request,
		       const struct vmm_command *defaults)
{
	const struct vmm_file_options *options = &request->file;
	bool dials = request->kind == ORDER_DIAL, arranges = request->kind == ORDER_ARRANGE;
	uint64_t kind = dials ? ERRAND_DIAL : arranges ? ERRAND_ARRANGE : options->action;
	uint64_t number = options->action == VMM_FILE_READ ? options->offset : options->depth;

	fprintf(file, "%c%lu%c%c%lu%c", WIRE_ERRAND, kind, '\0', WIRE_NUMBER,
		dials ? request->port : number, '\0');
	put(file, WIRE_PATH, options->path);
	put(file, WIRE_NEW_PATH, options->destination);
	put(file, WIRE_USER, arranges ? NULL : options->user ?: defaults->user);
	if (is_relative(options->path) || is_relative(options->destination)) {
		put_all(file, WIRE_VARIABLE, defaults->environment);
		put(file, WIRE_DIRECTORY, defaults->directory);
	}
}

static int check_file(const struct vmm_file_options *options, struct error *err)
{
	const char *paths[] = { options->path,
				options->action == VMM_FILE_MOVE ? options->destination : "/" };

	if (options->action >= ARRAY_LEN(actions))
		return fail_as(err, VMM_ERROR_INVALID, "there is no such action on a file");
	FOR_EACH (path, paths)
		if (!*path || !**path || strlen(*path) >= PATH_MAX)
			return fail_as(err, VMM_ERROR_INVALID,
				       "a path in the guest must have from 1 to %d bytes",
				       PATH_MAX - 1);
	return 0;
}

static int check(const struct request *request, struct error *err)
{
	if (command_is_errand(request))
		return request->kind == ORDER_FILE ? check_file(&request->file, err) : 0;
	if (command_is_copy(request) && (!request->copy.source || !request->copy.destination))
		return fail_as(err, VMM_ERROR_INVALID, "a copy needs a source and a destination");
	if (!command_is_copy(request) && !request->command.arguments)
		return fail_as(err, VMM_ERROR_INVALID, "there is no command; name one after --");
	return command_check_environment(request->command.environment, err);
}

int command_encode(const struct request *request, const struct vmm_command *defaults,
		   struct iovec *fields, struct error *err)
{
	if (check(request, err) < 0)
		return -1;
	AUTO_FCLOSE FILE *file = text_stream_open((char **)&fields->iov_base, &fields->iov_len);
	if (!file)
		return fail(err, "out of memory");
	if (command_is_copy(request)) {
		put_copy(file, request, defaults->directory);
	} else if (command_is_errand(request)) {
		put_errand(file, request, defaults);
	} else {
		put_all(file, WIRE_ARGUMENT, request->command.arguments);
		put_surroundings(file, defaults);
		if (request->kind != ORDER_RUN) {
			put(file, WIRE_OWN_VARIABLES, request->command.environment ? "" : NULL);
			put_surroundings(file, &request->command);
		}
		put_all(file, WIRE_ATTRIBUTE, request->command.attributes);
		put(file, WIRE_CONFIRM, command_is_background(request) ? "" : NULL);
	}
	if (ferror(file))
		return fail(err, "out of memory");
	if (fields->iov_len > WIRE_MAX_PAYLOAD)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the command line is too long: with its environment, the limit is "
			       "%lu bytes",
			       WIRE_MAX_PAYLOAD);
	return 0;
}

void command_describe(const struct request *request, char *text, size_t capacity)
{
	const char *const copy[] = { "(copy)", request->copy.source, request->copy.destination,
				     NULL };
	const char *const errand[] = { request->file.path, request->file.destination, NULL };
	const char *const *words = command_is_copy(request) ? copy : request->command.arguments;

	text[0] = '\0';
	if (command_is_errand(request)) {
		text_append(text, capacity, "(%s)", command_name_action(request));
		words = errand;
	}
	if (request->kind == ORDER_DIAL)
		text_append(text, capacity, " %lu", request->port);
	FOR_EACH_TEXT (word, words) {
		if (text[0] && !text_append(text, capacity, " "))
			break;
		text_append_escaped(text, capacity, *word, strnlen(*word, capacity));
	}
}
