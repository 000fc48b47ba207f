/* The table of tools: their descriptions for the model, and the dispatch of a call. */
#include "mcp.h"
#include "text_stream.h"

#define MAX_PARAMETERS 4
#define PATH "Absolute, or from the working directory"
#define ENCODING "text, the default, or base64"

/* clang-format off */
static const struct tool {
	const char *name;
	tool_fn *call;
	bool only_reads;
	const char *description;
	size_t needed; /* so many of the first parameters are required */
	struct parameter {
		const char *name, *type, *description;
	} parameters[MAX_PARAMETERS];
} tools[] = {
	{ "run_command", tool_run_command, false,
	  "Runs a shell command in the sandbox, and returns its output. Files and processes stay "
	  "from one call to the next, but the shell's variables and directory do not. To leave a "
	  "server running, end its line with &. Long output loses its middle.", 1,
	  { { "command", "string", "For bash, or for sh if the image has no bash" },
	    { "directory", "string", "Where it starts" },
	    { "stdin", "string", "Its input" },
	    { "timeout_seconds", "integer", "It is killed after this, or at the operator's limit" } } },
	{ "read_file", tool_read_file, true,
	  "Reads a file in the sandbox. A long one is cut, with the offset to go on from. In text, "
	  "bytes that are not text are written as \\xNN.", 1,
	  { { "path", "string", PATH },
	    { "offset", "integer", "The bytes to pass over" },
	    { "encoding", "string", ENCODING } } },
	{ "write_file", tool_write_file, false,
	  "Writes a whole file in the sandbox, and makes the directories above it.", 2,
	  { { "path", "string", PATH },
	    { "content", "string", "All that the file is to hold" },
	    { "encoding", "string", ENCODING } } },
	{ "checkpoint", tool_checkpoint, false,
	  "Saves the whole sandbox, with its files and its running processes, for rollback and diff.", 0,
	  { { "name", "string", "By default it is numbered" } } },
	{ "rollback", tool_rollback, false,
	  "Returns the sandbox to a checkpoint. All that was done since is lost, but other "
	  "checkpoints stay.", 0,
	  { { "name", "string", "By default the latest; '" MCP_START "' is the fresh sandbox" } } },
	{ "diff", tool_diff, true,
	  "Lists the files that were added (A), modified (M) or deleted (D), as read from the "
	  "sandbox's disk by the host.", 0,
	  { { "since", "string", "A checkpoint; by default the start" },
	    { "patch", "boolean", "Show the changed lines" },
	    { "paths", "array", "Only these, and what is below them; a bare name matches at any depth" } } },
};
/* clang-format on */

#define FOR_EACH_PARAMETER(parameter, tool)                                          \
	for (const struct parameter *(parameter) = (tool)->parameters;               \
	     (parameter) < (tool)->parameters + MAX_PARAMETERS && (parameter)->name; \
	     (parameter)++)

static json_t *describe(const struct tool *tool)
{
	json_t *properties = json_object(), *required = json_array();

	FOR_EACH_PARAMETER (parameter, tool) {
		json_t *items = strcmp(parameter->type, "array")
					? NULL
					: json_pack("{ss}", "type", "string");

		json_object_set_new(properties, parameter->name,
				    json_pack("{ss ss so*}", "type", parameter->type, "description",
					      parameter->description, "items", items));
		if (json_array_size(required) < tool->needed)
			json_array_append_new(required, json_string(parameter->name));
	}
	return json_pack("{ss ss s{ss so so sb} s{sb}}", "name", tool->name, "description",
			 tool->description, "inputSchema", "type", "object", "properties",
			 properties, "required", required, "additionalProperties", false,
			 "annotations", "readOnlyHint", tool->only_reads);
}

json_t *tools_describe(void)
{
	json_t *all = json_array();

	FOR_EACH (tool, tools)
		json_array_append_new(all, describe(tool));
	return all;
}

static const struct tool *find(const json_t *parameters)
{
	FOR_EACH (tool, tools)
		if (strcmp(tool->name,
			   json_string_value(json_object_get(parameters, "name")) ?: "") == 0)
			return tool;
	return NULL;
}

bool tools_have(const json_t *parameters)
{
	return find(parameters);
}

/* An unknown argument is an error, or a model that guessed its name would think that it worked. */
static int check_arguments(const struct tool *tool, json_t *arguments, struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach (arguments, name, value) {
		char known[256] = "";
		bool is_known = false;

		FOR_EACH_PARAMETER (parameter, tool) {
			is_known |= strcmp(parameter->name, name) == 0;
			text_append(known, sizeof(known), "%s%s", known[0] ? ", " : "",
				    parameter->name);
		}
		if (!is_known)
			return fail(err, "%s takes no %.80s, only: %s", tool->name, name, known);
	}
	return 0;
}

static int run_tool(const json_t *parameters, struct tool_call *call, struct error *err)
{
	const struct tool *tool = find(parameters);
	json_t *arguments = NULL;

	if (member_object(parameters, "arguments", &arguments, err) < 0 ||
	    check_arguments(tool, arguments, err) < 0)
		return -1;
	call->arguments = arguments;
	if (!call->server->sandbox && tool->call != tool_rollback)
		return fail(err, "there is no sandbox, since a rollback has failed; try another");
	/* The model may have shut its machine down, and can do nothing else about it. */
	if (tool->call != tool_rollback && checkpoints_restart_if_stopped(call, err) < 0)
		return -1;
	return tool->call(call, err);
}

json_t *tools_call(struct mcp_server *server, const json_t *parameters, int cancel)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *out = text_stream_open(&text, &size);
	struct tool_call call = { server, .cancel = cancel, .text = out };
	struct error err;
	bool has_failed = !out || run_tool(parameters, &call, &err) < 0;

	if (out && has_failed) {
		fputc('[', out);
		text_write_escaped(out, err.text, strlen(err.text), "");
		fputs("]\n", out);
	}
	return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text",
			 json_text(!out || ferror(out) ? "out of memory" : text ?: ""), "isError",
			 has_failed);
}
