#include "network_config.h"

#include <ctype.h>
#include <string.h>
#include <sys/resource.h>

#include "fd.h"
#include "hints.h"
#include "supervisor_protocol.h"
#include "text.h"
#include "text_stream.h"
#include "trust.h"
#include "variables.h"
#include "wire.h"

#define MIN_DETECTED_BYTES 8 /* A shorter value might be in a command by chance. */

#define FOR_EACH_SECRET(secret, config)                                \
	for (const struct secret_option *(secret) = (config)->secrets; \
	     (secret) < (config)->secrets + (config)->secret_count; (secret)++)

static int check_value(const char *name, const char *value, struct error *err)
{
	for (const char *byte = value; *byte; byte++)
		if (iscntrl((uint8_t)*byte))
			return fail(
				err,
				"the value of %s has a line break or another control character, "
				"which a header cannot carry",
				name);
	return strlen(value) > GATEWAY_MAX_SECRET_BYTES
		       ? fail(err, "the value of %s is too long; the limit is %luK", name,
			      GATEWAY_MAX_SECRET_BYTES / KIB)
		       : 0;
}

/* The secret is in our own environment too. Hide it from our children, /proc and core files. */
static void hide(const char *name)
{
	char *value = getenv(name);

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	unsetenv(name);
	if (value)
		explicit_bzero(value, strlen(value));
}

static int add_secret(struct network_config *config, const struct network_config_source *source,
		      const char *text, struct error *err)
{
	struct secret_option *secret = &config->secrets[config->secret_count++];
	const char *name = secret->variable;

	if (options_parse_secret(text, secret, err) < 0)
		return -1;
	hide(name);
	FOR_EACH_TEXT (given, source->new_secrets)
		if (strcmp(*given, text) == 0 && !variables_get(source->environment, name))
			return fail(err,
				    "`--secret` %s has no value, since that variable is not set",
				    name);
	if (variables_copy(&config->variables, source->environment, name, err) < 0 ||
	    (source->old &&
	     variables_copy(&config->variables, source->old->variables, name, err) < 0))
		return -1;
	return check_value(name, variables_get(config->variables, name) ?: "", err);
}

/* The advice lists every host, since an update drops a variable's hosts that it does not repeat. */
static void warn_of_missing_values(struct network_config *config, const struct vmm_config *options)
{
	char *text = config->warning.text;

	FOR_EACH_SECRET (secret, config) {
		const char *quote = hints_quote(secret->host.text);

		if (variables_get(config->variables, secret->variable))
			continue;
		if (!text[0])
			error_set(&config->warning, 0,
				  "the secret %s has no value; export it, and run: `vmm update %s",
				  secret->variable, options->name);
		text_append(text, sizeof(config->warning.text), " --secret %s%s@%s%s", quote,
			    secret->variable, secret->host.text, quote);
	}
	if (text[0])
		text_append(text, sizeof(config->warning.text), "`");
}

static int read_host(struct network_config *config, const struct network_config_source *source,
		     struct error *err)
{
	const char *const *host = source->old ? source->old->variables : source->environment;
	size_t size;

	FOR_EACH_TEXT (name, config_host_variables)
		if (variables_copy(&config->variables, host, *name, err) < 0)
			return -1;
	AUTO_FCLOSE FILE *extras = text_stream_open(&config->extras, &size);
	if (extras && source->old)
		fputs(source->old->extras, extras);
	else if (extras)
		trust_add_extras(config->variables, extras, &config->warning);
	if (!extras || ferror(extras))
		return fail(err, "out of memory");
	return upstream_read(&config->upstreams, config->variables, err);
}

static int provide_authority(struct network_config *config,
			     const struct network_config_source *source, struct error *err)
{
	const char *trusted = (source->old ? source->old->authority : NULL) ?: source->authority;

	return trusted && !(config->authority = strdup(trusted)) ? fail(err, "out of memory") : 0;
}

static int write_for_agent(struct network_config *config, const struct vmm_config *options,
			   struct error *err)
{
	AUTO_FCLOSE FILE *out =
		text_stream_open((char **)&config->for_agent.iov_base, &config->for_agent.iov_len);
	const char *authority = config->authority ?: "";

	if (!out)
		return fail(err, "out of memory");
	FOR_EACH_SECRET (secret, config)
		fprintf(out, "%c%s=" GATEWAY_PLACEHOLDER "%c", WIRE_VARIABLE, secret->variable,
			OPTIONS_VARIABLE_BYTES, secret->variable, '\0');
	if (authority[0] || config->extras[0]) {
		fputc(WIRE_AUTHORITIES, out);
		trust_copy(authority, strlen(authority), out);
		fprintf(out, "%s%c%c", config->extras, '\0', WIRE_ROOTS);
		trust_add_roots(out);
		fputc('\0', out);
	}
	if (options->publish && options->publish[0])
		fprintf(out, "%c%c", WIRE_PUBLISHES, '\0');
	if (ferror(out))
		return fail(err, "out of memory");
	return config->for_agent.iov_len > WIRE_MAX_PAYLOAD
		       ? fail(err,
			      "this host's certificate authorities are too many; the limit is %luM",
			      WIRE_MAX_PAYLOAD / MIB)
		       : 0;
}

static int build(struct network_config *config, const struct network_config_source *source,
		 struct error *err)
{
	const struct vmm_config *options = source->options;

	FOR_EACH_TEXT (text, options->secrets)
		if (add_secret(config, source, *text, err) < 0)
			return -1;
	warn_of_missing_values(config, options);
	if (policy_parse(options->allow, options->deny, &config->policy, err) < 0 ||
	    policy_parse_ceiling(options->ceiling, &config->policy, err) < 0 ||
	    read_host(config, source, err) < 0 || provide_authority(config, source, err) < 0)
		return -1;
	return write_for_agent(config, options, err);
}

struct network_config *network_config_create(struct network_config_source source, struct error *err)
{
	struct network_config *config = calloc(1, sizeof(*config));

	if (!config)
		error_set(err, 0, "out of memory");
	if (!config || build(config, &source, err) == 0)
		return config;
	err->code = err->code ?: VMM_ERROR_INVALID;
	network_config_free(config);
	return NULL;
}

void network_config_free(struct network_config *config)
{
	if (!config)
		return;
	variables_free(config->variables);
	policy_free(&config->policy);
	free(config->authority);
	free(config->extras);
	free(config->for_agent.iov_base);
	free(config);
}

static bool has_value(const char *const *texts, const char *value)
{
	FOR_EACH_TEXT (text, texts)
		if (strlen(value) >= MIN_DETECTED_BYTES && strstr(*text, value))
			return true;
	return false;
}

int network_config_check_command(const struct network_config *config,
				 const struct vmm_command *command, struct error *err)
{
	FOR_EACH_SECRET (secret, config) {
		const char *value = variables_get(config->variables, secret->variable);
		const char *given = variables_get(command->environment, secret->variable);

		if (value && (has_value(command->arguments, value) ||
			      has_value(command->environment, value) ||
			      (given && strcmp(given, value) == 0)))
			return fail_as(err, VMM_ERROR_INVALID,
				       "the command or an option would bring the secret %s into "
				       "the guest; "
				       "have a shell there expand $%s, which holds its placeholder",
				       secret->variable, secret->variable);
	}
	return 0;
}

bool network_config_have_same_secrets(const struct network_config *one,
				      const struct network_config *other)
{
	FOR_EACH_SECRET (secret, one) {
		const struct secret_option *counterpart = &other->secrets[secret - one->secrets];

		if (strcmp(secret->variable, counterpart->variable) != 0 ||
		    strcmp(secret->host.text, counterpart->host.text) != 0 ||
		    strcmp(variables_get(one->variables, secret->variable) ?: "",
			   variables_get(other->variables, secret->variable) ?: "") != 0)
			return false;
	}
	return one->secret_count == other->secret_count;
}

uint64_t network_config_find_secrets(const struct network_config *config,
				     const struct destination *to)
{
	uint64_t found = 0;

	FOR_EACH_SECRET (secret, config)
		if (to->name && to->protocol == IPPROTO_TCP &&
		    rule_matches_name(&secret->host, to->name) &&
		    rule_covers(&secret->host, to->protocol, to->port))
			found |= BIT(secret - config->secrets);
	return found;
}

static const char *login_for(const struct network_config *config, enum gateway_route route)
{
	const char *login = config->upstreams.by_route[route].login;

	return login[0] ? login : NULL;
}

int network_config_write_for_proxy(const struct network_config *config,
				   const struct vmm_config *options, size_t *size,
				   struct error *err)
{
	static const struct field fields[] = { PROXY_SETTINGS_FIELDS, { 0 } };
	const char *secrets[GATEWAY_MAX_SECRETS + 1] = { 0 };
	char unset[GATEWAY_MAX_SECRETS][OPTIONS_VARIABLE_BYTES + 1] = { 0 };
	AUTO_FREE char *trusted = NULL, *text = NULL;
	size_t trusted_size;
	AUTO_FCLOSE FILE *out = text_stream_open(&trusted, &trusted_size);

	FOR_EACH_SECRET (secret, config) {
		const char *value = variables_get(config->variables, secret->variable);
		size_t index = (size_t)(secret - config->secrets);

		text_append(unset[index], sizeof(*unset), "%s=", secret->variable);
		secrets[index] = value ? value - strlen(secret->variable) - 1 : unset[index];
	}
	if (out && config->authority) {
		fputs(config->extras, out);
		trust_add_roots(out);
	}
	if (!out || ferror(out))
		return fail(err, "out of memory");
	const struct proxy_settings settings = { secrets,
						 options->deny,
						 config->authority,
						 trusted,
						 login_for(config, ROUTE_FORWARD),
						 login_for(config, ROUTE_TUNNEL) };
	*size = 0;
	if (fields_write(fields, &settings, &text, size, err) < 0)
		return -1;
	int file = fd_holding(text, *size);
	explicit_bzero(text, *size);
	return file < 0 ? fail_errno(err, "cannot make a file in memory") : file;
}
