#include "config.h"

#include <string.h>

/* clang-format off */
const char *const config_host_variables[] = {
	"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
	"no_proxy", "NO_PROXY",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
	NULL
};

#define ROW(stored, member, ...) \
	{ .offset = offsetof(struct vmm_config, member), .is_stored = (stored), \
	  OPTION_SPEC(member, __VA_ARGS__) }
/* clang-format on */

const struct option_spec config_options[] = {
	STORED_CONFIG_OPTIONS(ROW, true),
	UNSTORED_CONFIG_OPTIONS(ROW, false),
	{ 0 },
};

void config_copy(struct vmm_config *to, const struct vmm_config *from, unsigned use)
{
	FOR_EACH_OPTION_IN (option, config_options)
		if (option->uses & use && option_value(option, from)->number)
			*option_value(option, to) = *option_value(option, from);
}

bool config_has_writable(const char *const *items)
{
	FOR_EACH_TEXT (item, items)
		if (strcmp(strrchr(*item, ':') ?: "", ":ro") != 0)
			return true;
	return false;
}
