#include "config.h"

#include <string.h>

/* clang-format off */
const char *const config_host_variables[] = {
	"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
	"no_proxy", "NO_PROXY",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
	NULL
};
/* clang-format on */

bool config_has_writable(const char *const *items)
{
	FOR_EACH_TEXT (item, items)
		if (strcmp(strrchr(*item, ':') ?: "", ":ro") != 0)
			return true;
	return false;
}
