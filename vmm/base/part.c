#include "part.h"

#include <string.h>
#include <unistd.h>

/* The program that each part starts first. */
static const struct {
	const char *program, *name;
} parts[] = {
	{ "vmm-copy", "copying of files" },	 { "vmm-diff", "the diff" },
	{ "vmm-doctor", "the doctor's trials" }, { "vmm-image", "support for images" },
	{ "vmm-mcp", "the MCP server" },	 { "vmm-serve", "the HTTP server" },
	{ "vmm-stack", "the network gateway" },
};

int part_require(const char *program, const char *path, struct error *err)
{
	FOR_EACH (part, parts)
		if (strcmp(program, part->program) == 0 && access(path, F_OK) < 0 &&
		    errno == ENOENT)
			return fail(err,
				    "this vmm lacks %s, since there is no %s; install one that was "
				    "built without VMM_CORE_ONLY",
				    part->name, path);
	return 0;
}
