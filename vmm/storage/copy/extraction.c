#include "extraction.h"

#include <string.h>

#include "clock.h"
#include "destination.h"
#include "helper.h"
#include "staging_server.h"
#include "vmm.h"

/* The checker has this long, and a millisecond more for each CHECK_BYTES_PER_MS of the limit. */
#define CHECK_TIMEOUT_MS (600 * MS_PER_S)
#define CHECK_BYTES_PER_MS (4 * KIB)

static const struct jail_program unpacker = { "vmm-unpack", "the unpacker",
					      .max_message_bytes = sizeof(struct staging_request),
					      .min_message_bytes = STAGING_HEADER_BYTES };
static const struct jail_program checker = { "vmm-check", "the checker",
					     .max_message_bytes = sizeof(struct staging_request),
					     .min_message_bytes = STAGING_HEADER_BYTES };

static struct staging_server server;
static struct staging_request request;

int extraction_exclude(struct unpacker_config *config, const char *const *patterns,
		       struct error *err)
{
	size_t used = 0;

	FOR_EACH_TEXT (pattern, patterns) {
		size_t size = strlen(*pattern) + 1;

		if (!range_fits(used, size, sizeof(config->exclude)) ||
		    ++config->exclude_count == sizeof(config->exclude) / 2)
			return fail(err, "the patterns of `--exclude` pass %zu bytes",
				    sizeof(config->exclude));
		memcpy(config->exclude + used, *pattern, size);
		used += size;
	}
	return 0;
}

int extraction_begin(struct extraction *extraction, struct error *err)
{
	return staging_make(&extraction->staging, extraction->place->directory, err);
}

static int serve_until_last_message(struct extraction *extraction, struct jail *jail,
				    uint64_t deadline_ns, struct error *err)
{
	for (;;) {
		enum jail_event event =
			jail_wait(jail, deadline_ns, HELPER_CLIENT_FD, &request, err);
		struct staging_reply reply;

		if (event == JAIL_NOTHING)
			return clock_now_ns() < deadline_ns
				       ? fail(err, "the copy was cancelled")
				       : fail(err, "%s took too long", jail->program->title);
		if (event < 0) {
			int code = event == JAIL_FAILED ? jail->failure_code : 0;

			if (event == JAIL_VIOLATION)
				extraction->violation = jail == &extraction->checker
								? COPY_CHECKER_VIOLATION
								: COPY_VIOLATION;
			err->code = code == VMM_ERROR_INVALID || code == VMM_ERROR_GUEST ? code : 0;
			return -1;
		}
		if (event != JAIL_MESSAGE)
			continue;
		int result = staging_serve(&server, &request, jail->message_bytes, &reply);
		if (result < 0)
			jail_reject(jail, err);
		if (result <= 0)
			return result;
		jail_send(jail, &reply, sizeof(reply), NULL, 0);
	}
}

/* Leaves the last message in `request`. In any case, the jail has ended when this returns. */
static int serve(struct extraction *extraction, struct jail *jail, uint64_t deadline_ns,
		 struct error *err)
{
	server.staging = &extraction->staging;
	server.omissions = &extraction->omissions;
	server.limit_bytes = extraction->limit_bytes;
	server.place = jail == &extraction->checker ? extraction->place : NULL;
	staging_server_begin(&server);
	int result = serve_until_last_message(extraction, jail, deadline_ns, err);
	jail_end(jail);
	staging_server_end(&server);
	return result;
}

void extraction_unpack(struct extraction *extraction, struct unpacker_config *config, int stream,
		       uint64_t deadline_ns, struct unpack_result *result)
{
	struct omissions *omissions = &extraction->omissions;
	const int fds[] = { stream, extraction->staging.fd };
	struct jail jail = { 0 };
	struct error err;

	tree_remove(extraction->staging.fd, STAGING_TOP);
	*omissions = (struct omissions){ .warn = omissions->warn, .context = omissions->context };
	config->limit_bytes = extraction->limit_bytes;
	/* The checker loads while the unpacker works. It gets the directory only afterwards. */
	if (jail_start(&jail, &unpacker, &err) == 0 &&
	    jail_configure(&jail, extraction->is_strict, config, sizeof(*config), fds,
			   ARRAY_LEN(fds), &err) == 0 &&
	    (extraction->checker.is_running ||
	     jail_start(&extraction->checker, &checker, &err) == 0) &&
	    serve(extraction, &jail, deadline_ns, &err) == 0) {
		*result = request.unpacked;
		return;
	}
	jail_end(&jail);
	*result = (struct unpack_result){ .outcome = UNPACK_FAILED };
	snprintf(result->text, sizeof(result->text), "%s", err.text);
}

int extraction_check(struct extraction *extraction, const char *logged_source,
		     void (*list_file)(const struct inventory_file *file),
		     struct inventory_summary *summary, struct error *err)
{
	uint64_t timeout_ms = CHECK_TIMEOUT_MS + extraction->limit_bytes / CHECK_BYTES_PER_MS;
	struct checker_config config = {
		.is_verbatim = extraction->is_verbatim,
		.needs_directory = extraction->place->needs_directory,
		.hole_budget_bytes = MIN(extraction->limit_bytes, INVENTORY_MAX_HOLE_BYTES),
	};

	snprintf(config.source, sizeof(config.source), "%s", extraction->source);
	snprintf(config.logged_source, sizeof(config.logged_source), "%s", logged_source ?: "");
	server.list_file = list_file;
	if (destination_describe(extraction->place, extraction->staging.name, &config, err) < 0 ||
	    jail_configure(&extraction->checker, extraction->is_strict, &config, sizeof(config),
			   &extraction->staging.fd, 1, err) < 0 ||
	    serve(extraction, &extraction->checker, clock_after_ms(timeout_ms), err) < 0)
		return -1;
	*summary = request.summary;
	return 0;
}

void extraction_end(struct extraction *extraction)
{
	jail_end(&extraction->checker);
	staging_remove(&extraction->staging);
}
