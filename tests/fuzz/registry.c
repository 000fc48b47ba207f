/* What a registry and its token service answer: challenges, tokens and complaints. */
#include "registry.h"

#include <unistd.h>

#include "confine.h"
#include "fd.h"
#include "fuzz.h"

static struct input *answers;

__typeof__(http_fetch) __wrap_http_fetch;
__typeof__(credentials_find) __wrap_credentials_find;

static void take_text(char *text, size_t capacity)
{
	struct iovec piece = take_piece(answers);

	memcpy(text, piece.iov_base, MIN(piece.iov_len, capacity - 1));
}

int __wrap_http_fetch(struct http *http, const struct http_request *request,
		      struct http_reply *reply, struct error *err)
{
	static const long statuses[] = { 200, 401, 403, 404, 429, 500 };

	(void)http;
	(void)err;
	HOLDS(!request->authorization || !strpbrk(request->authorization, "\r\n"));
	*reply =
		(struct http_reply){ .status = statuses[take_below(answers, ARRAY_LEN(statuses))] };
	take_text(reply->challenge, sizeof(reply->challenge));
	take_text(reply->error_body, sizeof(reply->error_body));
	WORKS(pwrite(request->file, reply->error_body, strlen(reply->error_body), 0));
	return 0;
}

int __wrap_credentials_find(const char *registry, uint64_t timeout_ms,
			    struct credentials *credentials, struct error *err)
{
	static char secret[] = "secret";
	uint64_t kinds = take(answers, 1);

	(void)registry;
	(void)timeout_ms;
	credentials->basic = kinds & 1 ? secret : NULL;
	credentials->refresh_token = kinds & 2 ? secret : NULL;
	return kinds ? 0 : fail(err, "there are none");
}

__typeof__(confine) __wrap_confine;

/* The search for leaks needs ptrace(). */
void __wrap_confine(enum confinement confinement)
{
	(void)confinement;
}

void fuzz_one(struct input *input)
{
	struct registry registry = { .name = "r.test", .repository = "a/b" };
	AUTO_CLOSE int file = fd_holding("", 0);

	answers = input;
	registry_fetch(&registry, &(struct http){ .cancel = -1 }, "manifests/latest",
		       (struct http_request){ .file = file }, &problem);
	free(registry.authorization);
}
