/*
 * Writes a container's evidence to the operator's store: the files of vmm run --evidence, and
 * container.json.
 */
#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "host.h"
#include "tree.h"

#define MAX_JSON_BYTES (256 * MIB) /* a browser must hold all of it */
#define REPORT "report.html"

static FILE *make_file(const struct container *container, const char *name, struct error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", state_text(container, "evidence"), name);
	FILE *file = tree_make_parents(path, 0700) < 0 ? NULL : fopen(path, "we");
	if (!file)
		error_set(err, errno, "cannot write %s", path);
	return file;
}

static void warn(struct error *err)
{
	error_prefix(err, "the evidence is incomplete: ");
	log_warning(NULL, err->text);
}

static int write_diff(const struct container *container, struct vmm_sandbox *sandbox,
		      const char *name, struct vmm_diff diff, struct error *err)
{
	AUTO_FCLOSE FILE *file = make_file(container, name, err);

	diff.size = sizeof(diff);
	return file ? LIBVMM(err, vmm_diff, sandbox, &diff, fileno(file)) : -1;
}

void evidence_take_diff(const struct container *container, struct vmm_sandbox *sandbox)
{
	struct error err;

	if (!state_text(container, "evidence"))
		return;
	if (write_diff(container, sandbox, "diff.json",
		       (struct vmm_diff){ .format = VMM_DIFF_JSON_PATCH,
					  .limit_bytes = MAX_JSON_BYTES },
		       &err) < 0)
		warn(&err);
	if (write_diff(container, sandbox, "diff.patch",
		       (struct vmm_diff){ .format = VMM_DIFF_PATCH }, &err) < 0)
		warn(&err);
}

static bool write_record(void *file, const char *line)
{
	return fprintf(file, "%s\n", line) > 0;
}

static void write_key(void *file, const char *key)
{
	write_record(file, key);
}

static int complete(const struct container *container, const char *slashed, struct error *err)
{
	AUTO_FCLOSE FILE *facts = make_file(container, "container.json", err);
	AUTO_FCLOSE FILE *log = make_file(container, "audit.jsonl", err);
	AUTO_FCLOSE FILE *key = make_file(container, "audit.pub", err);
	json_auto_t *state = state_describe(container, "stopped");

	if (!facts || !log || !key ||
	    LIBVMM(err, vmm_logs, state_text(container, "sandbox"), 0, write_record, log) < 0 ||
	    LIBVMM(err, vmm_audit_key, write_key, key) < 0)
		return -1;
	if (json_dumpf(state, facts, JSON_INDENT(2) | JSON_SAFELY) < 0 || fflush(NULL) != 0 ||
	    ferror(log))
		return fail_errno(err, "cannot write to %s", slashed);
	AUTO_FCLOSE FILE *page = make_file(container, REPORT, err);
	return page ? LIBVMM(err, vmm_report, slashed, fileno(page), log_warning, NULL) : -1;
}

void evidence_complete(const struct container *container)
{
	char slashed[PATH_MAX];
	struct error err;

	snprintf(slashed, sizeof(slashed), "%s/", state_text(container, "evidence") ?: "");
	if (slashed[1] && !json_object_get(container->state, "isFinished") &&
	    complete(container, slashed, &err) < 0)
		warn(&err);
}
