#include "proxy_settings.h"

#include <string.h>

#include "base64.h"
#include "policy.h"
#include "secrets.h"
#include "text.h"

struct proxy_settings settings;

static struct policy policy;

int settings_load(char *text, size_t size, struct error *err)
{
	static const struct field fields[] = { PROXY_SETTINGS_FIELDS, { 0 } };
	static char *kept;

	policy_free(&policy);
	fields_free(fields, &settings);
	free(kept);
	kept = text;
	settings = (struct proxy_settings){ 0 };
	if (fields_read(fields, &settings, text, size, err) < 0)
		return -1;
	secrets_load(settings.secrets);
	return policy_parse(NULL, settings.deny, &policy, err);
}

int spec_check_name(const struct flow_spec *spec, const char *what, const char *claimed,
		    size_t size, struct error *err)
{
	char name[NAME_BYTES + 1] = "";
	bool is_name = text_append(name, sizeof(name), "%.*s", (int)size, claimed) &&
		       strlen(name) == size && name_normalize(name);
	const struct rule *denial =
		is_name ? policy_deny_name(&policy, name, IPPROTO_TCP, spec->port) : NULL;

	if (spec->check == CHECK_SAME_NAME && !size)
		return fail(err, "it gave no %s", what);
	if (spec->check == CHECK_SAME_NAME && (!is_name || strcmp(name, spec->host) != 0))
		return fail(err, "its %s was %s", what, is_name ? name : "malformed");
	return denial ? fail(err, "its %s was denied by %s", what, denial->text) : 0;
}

bool spec_needs_name(const struct flow_spec *spec)
{
	return spec->route == ROUTE_FORWARD ||
	       (spec->check == CHECK_SAME_NAME && (spec->port == 80 || spec->port == 443));
}

void spec_write_login(const struct flow_spec *spec, struct buffer *head)
{
	const char *login =
		spec->route == ROUTE_FORWARD ? settings.forward_login : settings.tunnel_login;

	if (!login)
		return;
	buffer_print(head, "Proxy-Authorization: Basic ");
	base64_encode(head, login, strlen(login));
	buffer_print(head, "\r\n");
}
