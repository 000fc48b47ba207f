#include "evidence.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diff_protocol.h"
#include "fd.h"
#include "message.h"
#include "tree.h"

static int open_directory(const char *path, struct error *err)
{
	if (tree_make_parents(path, ACCESSPERMS) < 0 ||
	    (mkdir(path, S_IRWXU) < 0 && errno != EEXIST))
		return fail_errno(err, "cannot make the directory %s for the evidence", path);
	AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *listing = directory < 0 ? NULL : tree_list(directory, ".");
	if (!listing || faccessat(directory, ".", W_OK, AT_EACCESS) < 0)
		return fail_errno(err, "cannot use the directory %s for the evidence", path);
	return tree_next(listing)
		       ? fail_as(err, VMM_ERROR_EXISTS,
				 "the directory %s is not empty; give `--evidence` a new one", path)
		       : fd_take(&directory);
}

int evidence_open(struct evidence *evidence, struct run_request *run, struct error *err)
{
	*evidence = (struct evidence){ .directory = -1, .disk = { -1, -1, "" } };
	rpc_init(&evidence->collector, (struct api_listener){ 0 });
	if (!run || !run->config.evidence)
		return 0;
	evidence->collector.listener =
		(struct api_listener){ run->config.warn, run->config.warn_context };
	evidence->jail = run->config.jail;
	evidence->verbatim = run->config.copy_verbatim;
	evidence->directory = open_directory(run->config.evidence, err);
	run->evidence_draft = evidence->disk.hidden;
	return evidence->directory < 0 ? -1 : snapshot_begin_draft(&evidence->disk, NULL, err);
}

int evidence_start(struct evidence *evidence, const char *identity, int supervisor,
		   struct error *err)
{
	char id[HOME_ID_LENGTH + 1];

	if (evidence->directory < 0)
		return 0;
	snprintf(id, sizeof(id), "%.*s", HOME_ID_LENGTH, identity);
	if (rpc_spawn(&evidence->collector, HELPER_DIFF,
		      REQUEST(evidence_request, id, identity + sizeof(id), evidence->disk.hidden,
			      evidence->jail, evidence->verbatim,
			      { evidence->directory, evidence->disk.fd, supervisor }),
		      err) < 0)
		return -1;
	/* The draft is now the collector's to remove. */
	fd_close(&evidence->disk.fd);
	return 0;
}

void evidence_cancel(struct evidence *evidence)
{
	message_send(evidence->collector.helper.socket, &(struct control){ .kind = CONTROL_KILL },
		     sizeof(struct control), NULL, 0);
}

int evidence_wait(struct evidence *evidence, struct error *err)
{
	if (evidence->collector.helper.socket < 0)
		return 0;
	shutdown(evidence->collector.helper.socket, SHUT_WR);
	return rpc_finish(&evidence->collector, err);
}

void evidence_close(struct evidence *evidence)
{
	rpc_close(&evidence->collector);
	snapshot_end_draft(&evidence->disk);
	fd_close(&evidence->directory);
}
