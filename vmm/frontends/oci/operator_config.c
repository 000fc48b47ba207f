#include "operator_config.h"

#include <unistd.h>

#include "config.h"
#include "options.h"

#define PREFIX "vmm."
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define DEFAULTS "defaults"

static const char *const kinds[] = { "egress", "snapshot", "evidence" };

/* Returns 1, or 0 if there is no such file. */
static int read_file(const char *directory, const char *kind, const char *name,
		     struct vmm_config *config, struct error *err)
{
	static const char *const endings[] = { "yaml", "yml", "json" };
	struct invocation invocation;
	char path[PATH_MAX];

	FOR_EACH (ending, endings) {
		snprintf(path, sizeof(path), "%s/%s%s%s.%s", directory, kind, kind[0] ? "/" : "",
			 name, *ending);
		if (access(path, F_OK) < 0 && errno == ENOENT)
			continue;
		if (options_parse(&commands[COMMAND_RUN],
				  (char *[]){ "--config", strdup(path), NULL }, &invocation,
				  err) < 0)
			return -1;
		*config = invocation.config;
		return 1;
	}
	return 0;
}

static int choose(const char *directory, const json_t *annotations, const char *kind,
		  struct vmm_config *config, struct error *err)
{
	char key[32] = PREFIX;

	text_append(key, sizeof(key), "%s", kind);
	const char *name = json_string_value(json_object_get(annotations, key));
	*config = (struct vmm_config){ 0 };
	if (!name)
		return 0;
	if (!name[0] || name[strspn(name, NAME_LETTERS)] || strlen(name) > 63)
		return fail(err,
			    "the annotation %s is '%.80s', and must be a name of letters, digits, "
			    "_ and -",
			    key, name);
	return read_file(directory, kind, name, config, err)
		       ?: fail(err,
			       "the annotation %s names %s, and the operator has no %s/%s/%s.yaml",
			       key, name, directory, kind, name);
}

/* A misspelt annotation would otherwise leave a network open. */
static int refuse_unknown(json_t *annotations, struct error *err)
{
	const char *key;
	json_t *value;

	json_object_foreach (annotations, key, value) {
		const char *kind = text_after(key, PREFIX);
		bool is_known = !kind;

		FOR_EACH (known, kinds)
			is_known |= kind && strcmp(kind, *known) == 0;
		if (!is_known)
			return fail(err,
				    "there is no annotation %.80s; there are vmm.egress, "
				    "vmm.snapshot and vmm.evidence",
				    key);
	}
	return 0;
}

int operator_config_read(const char *directory, json_t *annotations,
			 struct operator_config *operator_config, struct error *err)
{
	static const char *const nothing[] = { "none", NULL };
	struct vmm_config defaults = { 0 }, egress, snapshot, evidence;
	int has_egress, has_snapshot, has_evidence;

	if (refuse_unknown(annotations, err) < 0 ||
	    read_file(directory, "", DEFAULTS, &defaults, err) < 0 ||
	    (has_egress = choose(directory, annotations, "egress", &egress, err)) < 0 ||
	    (has_snapshot = choose(directory, annotations, "snapshot", &snapshot, err)) < 0 ||
	    (has_evidence = choose(directory, annotations, "evidence", &evidence, err)) < 0)
		return -1;
	if ((has_snapshot && !snapshot.from) || (has_evidence && !evidence.evidence))
		return fail(err, "the operator's file for %s",
			    has_snapshot && !snapshot.from ? "vmm.snapshot has no from"
							   : "vmm.evidence has no evidence");
	bool has_default = defaults.allow || defaults.deny || defaults.secrets;
	*operator_config = (struct operator_config){
		.machine = { sizeof(operator_config->machine), .warn = log_warning,
			     .audit_sinks =
				     text_list_join(defaults.audit_sinks, evidence.audit_sinks) },
		.chose_egress = has_egress,
		.allow = has_egress    ? egress.allow ?: nothing
			 : has_default ? defaults.allow ?: nothing
				       : NULL,
		.deny = text_list_join(egress.deny, defaults.deny),
		.secrets = has_egress ? egress.secrets : defaults.secrets,
		.ceiling = has_egress && has_default ? defaults.allow ?: nothing : NULL,
		.snapshot = snapshot.from,
		.evidence = evidence.evidence ?: defaults.evidence,
	};
	config_copy(&operator_config->machine, &defaults, FOR_OCI);
	/* Filling the kernel cache would count against a container's memory limit. */
	operator_config->machine.boot = defaults.boot ?: "full";
	return operator_config->evidence && operator_config->evidence[0] != '/'
		       ? fail(err, "the operator's evidence, %s, is not an absolute path",
			      operator_config->evidence)
		       : 0;
}
