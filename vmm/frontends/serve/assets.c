/* The console's files and the OpenAPI document, as they are in the source. They hold no secret. */
#include "reply.h"

#define CONSOLE_POLICY                                                                       \
	"Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; " \
	"img-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; "            \
	"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "   \
	"trusted-types 'none'\r\n"

#define EMBED(name, file)                                                               \
	extern const char(name)[] __attribute__((visibility("hidden")));                \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" SOURCE_DIRECTORY "/" file \
		"\"\n.byte 0\n.popsection")

EMBED(page, "console/index.html");
EMBED(style, "console/console.css");
EMBED(icon, "console/icon.svg");
EMBED(main_script, "console/main.js");
EMBED(api_script, "console/api.js");
EMBED(dom_script, "console/dom.js");
EMBED(detail_script, "console/detail.js");
EMBED(events_script, "console/events.js");
EMBED(plot_script, "console/plot.js");
EMBED(description, "openapi.json");

#define AS(type) REPLY_HEADERS(type "; charset=utf-8") CONSOLE_POLICY

static const struct asset {
	const char *path, *headers, *text;
} assets[] = {
	{ "/", AS("text/html"), page },
	{ "/console/console.css", AS("text/css"), style },
	{ "/console/icon.svg", AS("image/svg+xml"), icon },
	{ "/console/main.js", AS("text/javascript"), main_script },
	{ "/console/api.js", AS("text/javascript"), api_script },
	{ "/console/dom.js", AS("text/javascript"), dom_script },
	{ "/console/detail.js", AS("text/javascript"), detail_script },
	{ "/console/events.js", AS("text/javascript"), events_script },
	{ "/console/plot.js", AS("text/javascript"), plot_script },
	{ "/openapi.json", AS("application/json"), description },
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
