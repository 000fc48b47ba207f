/* vmm-mcp's options and start. */
#include <unistd.h>

#include "clock.h"
#include "mcp.h"

#define DEFAULT_TIMEOUT_MS (600 * MS_PER_S)
#define DEFAULT_RESULT_BYTES (16 * KIB)
#define MAX_RESULT_BYTES (16 * MIB)

static int prepare(struct mcp_server *server, const struct invocation *invocation,
		   struct error *err)
{
	static struct texts labels;
	struct vmm_config *config = &server->config;
	char own[16] = "mcp-";

	*server = (struct mcp_server){ invocation->config, invocation->command,
				       invocation->command.timeout_ms ?: DEFAULT_TIMEOUT_MS,
				       .result_bytes =
					       invocation->result_bytes ?: DEFAULT_RESULT_BYTES };
	if (!config->image && !config->rootfs && !config->from)
		return fail(err, "name a root with --image NAME, --rootfs FILE or --from SNAPSHOT");
	if (server->result_bytes > MAX_RESULT_BYTES)
		return fail(err, "--max-result is too large; the limit is %luM",
			    MAX_RESULT_BYTES / MIB);
	frontend_append_random(own, sizeof(own), 10);
	config->name = config->name ?: strdup(own);
	text_append(server->label, sizeof(server->label), "vmm.mcp=%s", own);
	text_append(server->prefix, sizeof(server->prefix), "%s.", own);
	if (texts_add_all(&labels, config->labels, err) < 0 ||
	    texts_add(&labels, err, "%s", server->label) < 0)
		return -1;
	config->labels = labels.items;
	server->defaults.timeout_ms = 0;
	return 0;
}

int main(int argc, char **argv)
{
	static struct invocation invocation;
	static struct mcp_server server;
	struct error err;

	frontend_parse("mcp", argv + MIN(argc, 1), &invocation);
	json_object_seed(0);
	if (prepare(&server, &invocation, &err) < 0 || cleanup_start(&server, &err) < 0)
		return say("%s", err.text);
	int status = protocol_serve(&server, &err) < 0 ? say("%s", err.text) : EXIT_SUCCESS;
	cleanup_finish(&server, status);
}
