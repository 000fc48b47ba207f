#include "task_spec.h"

#include <limits.h>
#include <string.h>

#include "agent_request.h"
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

int task_spec_check_environment(const char *const *environment, struct error *err)
{
	FOR_EACH_TEXT (item, environment)
		if (**item == '=' || !strchr(*item, '='))
			return fail_as(err, VMM_ERROR_INVALID,
				       "the variable '%s' is not NAME=VALUE", *item);
	return 0;
}

void task_spec_free(struct task_spec *spec)
{
	free(spec->fields.iov_base);
	json_decref(spec->details);
}

static void add_to_title(struct task_spec *spec, const char *const *words)
{
	FOR_EACH_TEXT (word, words) {
		if (spec->title[0] && !text_append(spec->title, sizeof(spec->title), " "))
			break;
		text_append_escaped(spec->title, sizeof(spec->title), *word,
				    strnlen(*word, sizeof(spec->title)));
	}
}

/* Returns a stream for the fields, or NULL. */
static FILE *begin(struct task_spec *spec, enum event event, uint64_t timeout_ms, struct error *err)
{
	FILE *out = text_stream_open((char **)&spec->fields.iov_base, &spec->fields.iov_len);

	spec->event = event;
	spec->timeout_ms = timeout_ms;
	spec->output_limit = VMM_UNLIMITED;
	spec->window_bytes = WIRE_WINDOW;
	spec->is_agent_request = event != EVENT_EXEC;
	if (!out)
		error_set(err, 0, "out of memory");
	return out;
}

static int check_fields(const struct task_spec *spec, FILE *out, struct error *err)
{
	if (ferror(out))
		return fail(err, "out of memory");
	if (spec->fields.iov_len > WIRE_MAX_PAYLOAD)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the command line is too long: with its environment, the limit is "
			       "%lu bytes",
			       WIRE_MAX_PAYLOAD);
	return 0;
}

static void put(FILE *out, enum wire_field kind, const char *text)
{
	if (text)
		fprintf(out, "%c%s%c", kind, text, '\0');
}

static void put_all(FILE *out, enum wire_field kind, const char *const *list)
{
	FOR_EACH_TEXT (item, list)
		put(out, kind, *item);
}

/* Of two fields for one thing, the agent takes the later. */
static void put_surroundings(FILE *out, const struct vmm_command *command)
{
	put_all(out, WIRE_VARIABLE, command->environment);
	put(out, WIRE_DIRECTORY, command->directory);
	put(out, WIRE_USER, command->user);
}

static void put_request(FILE *out, uint64_t kind, uint64_t number)
{
	fprintf(out, "%c%lu%c%c%lu%c", WIRE_REQUEST, kind, '\0', WIRE_NUMBER, number, '\0');
}

static bool is_relative(const char *path)
{
	return path && path[0] != '/';
}

int task_spec_of_command(struct task_spec *spec, const struct vmm_command *command,
			 enum command_mode mode, const struct vmm_command *defaults,
			 struct error *err)
{
	if (!command->arguments)
		return fail_as(err, VMM_ERROR_INVALID, "there is no command; name one `after --`");
	if (task_spec_check_environment(command->environment, err) < 0)
		return -1;
	AUTO_FCLOSE FILE *out = begin(spec, EVENT_EXEC, command->timeout_ms, err);
	if (!out)
		return -1;
	spec->background = mode == COMMAND_BACKGROUND;
	spec->takes_input = command->keep_input;
	spec->output_limit = command->output_bytes ?: defaults->output_bytes ?: VMM_UNLIMITED;
	if (command->rows && command->columns)
		spec->terminal = wire_terminal((uint16_t)MIN(command->rows, UINT16_MAX),
					       (uint16_t)MIN(command->columns, UINT16_MAX));
	add_to_title(spec, command->arguments);
	spec->details = json_pack("{so so so so sb}", "arguments", json_texts(command->arguments),
				  "user", json_text(command->user ?: defaults->user), "directory",
				  json_text(command->directory ?: defaults->directory), "variables",
				  events_name_variables(command->environment), "background",
				  spec->background);

	put_all(out, WIRE_ARGUMENT, command->arguments);
	put_surroundings(out, defaults);
	if (mode != COMMAND_OF_RUN) {
		put(out, WIRE_OWN_VARIABLES, command->environment ? "" : NULL);
		put_surroundings(out, command);
	}
	put_all(out, WIRE_ATTRIBUTE, command->attributes);
	put(out, WIRE_CONFIRM, spec->background ? "" : NULL);
	return check_fields(spec, out, err);
}

int task_spec_of_copy(struct task_spec *spec, const struct copy_request *request, bool is_inward,
		      const struct vmm_command *defaults, struct error *err)
{
	const struct vmm_copy *copy = &request->copy;

	if (!copy->source || !copy->destination)
		return fail_as(err, VMM_ERROR_INVALID, "a copy needs a source and a destination");
	AUTO_FCLOSE FILE *out = begin(spec, EVENT_COPY, copy->timeout_ms, err);
	if (!out)
		return -1;
	spec->window_bytes = WIRE_WIDE_WINDOW;
	spec->ends_by_input = is_inward;
	add_to_title(spec, (const char *[]){ "(copy)", copy->source, copy->destination, NULL });
	spec->details = json_pack("{ss so so so}", "direction", is_inward ? "in" : "out", "from",
				  json_text(copy->source), "to", json_text(copy->destination),
				  "user", json_text(copy->user));

	put(out, WIRE_SOURCE, copy->source);
	put(out, WIRE_DESTINATION, is_inward ? copy->destination : NULL);
	put(out, WIRE_PARENTS, copy->make_parents ? "" : NULL);
	put(out, WIRE_PLAIN, request->flags & COPY_PLAIN ? "" : NULL);
	put_all(out, WIRE_EXCLUDE, is_inward ? NULL : copy->exclude);
	put(out, WIRE_USER, copy->user);
	/* The working directory is sent only if it matters, since this copy may be making it. */
	if (is_relative(is_inward ? copy->destination : copy->source))
		put(out, WIRE_DIRECTORY, defaults->directory);
	return check_fields(spec, out, err);
}

static int check_file(const struct vmm_file_options *file, struct error *err)
{
	const char *paths[] = { file->path,
				file->action == VMM_FILE_MOVE ? file->destination : "/" };

	if (file->action >= ARRAY_LEN(actions))
		return fail_as(err, VMM_ERROR_INVALID, "there is no such action on a file");
	FOR_EACH (path, paths)
		if (!*path || !**path || strlen(*path) >= PATH_MAX)
			return fail_as(err, VMM_ERROR_INVALID,
				       "a path in the guest must have from 1 to %d bytes",
				       PATH_MAX - 1);
	return 0;
}

int task_spec_of_file(struct task_spec *spec, const struct vmm_file_options *file,
		      const struct vmm_command *defaults, struct error *err)
{
	const char *user = file->user ?: defaults->user;

	if (check_file(file, err) < 0)
		return -1;
	AUTO_FCLOSE FILE *out = begin(spec, EVENT_FILE, file->timeout_ms, err);
	if (!out)
		return -1;
	spec->is_endless = file->action == VMM_FILE_WATCH;
	text_append(spec->title, sizeof(spec->title), "(%s)", actions[file->action]);
	add_to_title(spec, (const char *[]){ file->path, file->destination, NULL });
	spec->details = json_pack("{ss so so* so}", "action", actions[file->action], "path",
				  json_text(file->path), "to",
				  file->destination ? json_text(file->destination) : NULL, "user",
				  json_text(user));

	put_request(out, file->action, file->action == VMM_FILE_READ ? file->offset : file->depth);
	put(out, WIRE_PATH, file->path);
	put(out, WIRE_NEW_PATH, file->destination);
	put(out, WIRE_USER, user);
	if (is_relative(file->path) || is_relative(file->destination)) {
		put_all(out, WIRE_VARIABLE, defaults->environment);
		put(out, WIRE_DIRECTORY, defaults->directory);
	}
	return check_fields(spec, out, err);
}

int task_spec_of_dial(struct task_spec *spec, uint64_t port, const struct vmm_command *defaults,
		      struct error *err)
{
	AUTO_FCLOSE FILE *out = begin(spec, EVENT_DIAL, 0, err);

	if (!out)
		return -1;
	spec->is_endless = true;
	text_append(spec->title, sizeof(spec->title), "(dial) %lu", port);
	spec->details = json_pack("{so}", "port", json_count(port));
	put_request(out, AGENT_REQUEST_DIAL, port);
	put(out, WIRE_USER, defaults->user);
	return check_fields(spec, out, err);
}

int task_spec_of_container_setup(struct task_spec *spec, const struct arrange_request *request,
				 struct error *err)
{
	AUTO_FCLOSE FILE *out = begin(spec, EVENT_ARRANGE, request->timeout_ms, err);

	if (!out)
		return -1;
	text_append(spec->title, sizeof(spec->title), "(arrange)");
	spec->details = json_pack("{so}", "mounts", json_texts(request->mounts));
	put_request(out, AGENT_REQUEST_SET_UP_CONTAINER, 0);
	return check_fields(spec, out, err);
}
