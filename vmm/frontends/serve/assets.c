/* The console's files and the OpenAPI document, as they are in the source. They hold no secret. */
#include "reply.h"

#define CONSOLE_POLICY                                                                       \
	"Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; " \
	"img-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; "            \
	"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "   \
	"trusted-types 'none'\r\n"

#define OWN(file) ".incbin \"" SOURCE_DIRECTORY "/" file "\"\n"
#define SHARED(file) ".incbin \"" REPORT_DIRECTORY "/" file "\"\n"

#define EMBED(name, files)                                               \
	extern const char(name)[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

EMBED(page, OWN("console/index.html"));
EMBED(style, OWN("console/console.css"));
EMBED(icon, OWN("console/icon.svg"));
EMBED(description, OWN("openapi.json"));

/* The report's scripts, so that the two pages show text, times and events alike. */
EMBED(shared_script, SHARED("data.js") SHARED("words.js") SHARED("dom.js") SHARED("sentences.js"));

/* clang-format off */
#define MODULES(X) \
	X(api) X(create) X(detail) X(events) X(main) X(page) X(plot) X(removed) X(report) \
	X(sandbox) X(table)
/* clang-format on */

#define EMBED_MODULE(name) EMBED(name##_script, OWN("console/" #name ".js"));
MODULES(EMBED_MODULE)

#define AS(type) REPLY_HEADERS(type "; charset=utf-8") CONSOLE_POLICY
#define MODULE_ASSET(name) { "/console/" #name ".js", AS("text/javascript"), name##_script },

static const struct asset {
	const char *path, *headers, *text;
} assets[] = {
	/* clang-format off */
	{ "/", AS("text/html"), page },
	{ "/console/console.css", AS("text/css"), style },
	{ "/console/icon.svg", AS("image/svg+xml"), icon },
	{ "/console/shared.js", AS("text/javascript"), shared_script },
	MODULES(MODULE_ASSET)
	{ "/openapi.json", AS("application/json"), description },
	/* clang-format on */
};

static const struct asset *find(const char *path)
{
	FOR_EACH (asset, assets)
		if (strcmp(asset->path, path) == 0)
			return asset;
	return NULL;
}

bool assets_have(const char *path)
{
	return find(path);
}

int assets_serve(struct call *call, struct error *err)
{
	const struct asset *asset = find(call->http->path);

	http_begin(call->http, HTTP_STATUS_OK, asset->headers, strlen(asset->text));
	http_write(call->http, asset->text, strlen(asset->text));
	return http_end(call->http, err);
}
