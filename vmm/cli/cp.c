/* vmm cp, which copies a file or a tree into or out of a sandbox. */
#include <string.h>

#include "cli.h"

/* Cuts NAME:PATH in two and returns the path, or returns NULL for a path on the host. */
static const char *split(char *word)
{
	char *end = word + strcspn(word, ":/");

	if (*end != ':' || end == word || word[0] == '.')
		return NULL;
	*end = '\0';
	return end + 1;
}

int command_cp(struct invocation *invocation)
{
	char *from = invocation->operands[0], *to = invocation->operands[1];
	const char *from_guest = split(from), *to_guest = split(to);
	struct vmm_copy copy = invocation->copy;
	struct vmm_error error;

	copy.size = sizeof(copy);
	copy.source = from_guest ?: from;
	copy.destination = to_guest ?: to;
	if (!from_guest == !to_guest)
		return say(
			"one side of a copy must be NAME:PATH, and the other on the host; write ./ "
			"before a path there that has a colon");
	if (!copy.source[0] || !copy.destination[0])
		return say("the %s of the copy is empty; give a path, such as NAME:/work",
			   copy.source[0] ? "destination" : "source");
	if (strcmp(from_guest ? to : from, "-") == 0)
		return say(
			"a copy cannot use standard input or output; use vmm exec with cat or tar");
	struct vmm_sandbox *sandbox = cli_open(from_guest ? from : to);
	if (!sandbox)
		return STATUS_FAILED;
	say_busy("copying");
	return say_result((from_guest ? vmm_copy_out : vmm_copy_in)(sandbox, &copy, &error),
			  &error);
}
