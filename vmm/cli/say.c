/* Messages and the progress line on standard error. Any thread may print them. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "quantity.h"
#include "terminal.h"
#include "text.h"

#define CLEAR_LINE "\r\x1b[K"

/* The lock of stderr guards these. */
static const char *busy_with;
static unsigned busy_seconds;
static bool is_busy_shown;

static void clear_busy(void)
{
	if (is_busy_shown)
		fputs(CLEAR_LINE, stderr);
	is_busy_shown = false;
}

static void *show_busy(void *unused)
{
	for (;;) {
		sleep(1);
		flockfile(stderr);
		if (busy_with && ++busy_seconds > 1) {
			fprintf(stderr, CLEAR_LINE "vmm: %s (%u s)", busy_with, busy_seconds);
			is_busy_shown = true;
		}
		funlockfile(stderr);
	}
	return unused;
}

void say_busy(const char *activity)
{
	static bool has_thread;
	pthread_t thread;

	flockfile(stderr);
	clear_busy();
	busy_with = activity;
	busy_seconds = 0;
	funlockfile(stderr);
	if (activity && !has_thread && isatty(STDERR_FILENO))
		has_thread = pthread_create(&thread, NULL, show_busy, NULL) == 0;
}

void say_progress(void *context, const char *activity, uint64_t done_bytes, uint64_t total_bytes)
{
	(void)context;
	if (!isatty(STDERR_FILENO))
		return;
	flockfile(stderr);
	busy_seconds = 0;
	fprintf(stderr, CLEAR_LINE "vmm: %s", activity);
	if (done_bytes)
		fprintf(stderr, ": %s", quantity_format_size(done_bytes).text);
	if (done_bytes && total_bytes)
		fprintf(stderr, " of %s", quantity_format_size(total_bytes).text);
	is_busy_shown = true;
	funlockfile(stderr);
}

void say_done(void)
{
	say_busy(NULL);
}

int say(const char *format, ...)
{
	char safe[4 * TEXT_MESSAGE_BYTES] = "";
	va_list arguments;

	va_start(arguments, format);
	text_append_safely(safe, sizeof(safe), format, arguments);
	va_end(arguments);
	flockfile(stderr);
	clear_busy();
	fprintf(stderr, "vmm: %s%s", safe, terminal_newline());
	funlockfile(stderr);
	return STATUS_FAILED;
}

void say_warning(void *context, const char *message)
{
	(void)context;
	say("warning: %s", message);
}

/* A helper writes our output, so we get no SIGPIPE when a reader such as head closes it. */
static bool has_lost_reader(const struct vmm_error *error)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return strstr(error->message, strerror(EPIPE)) && poll(&output, 1, 0) == 1;
}

int say_result(int result, const struct vmm_error *error)
{
	say_done();
	if (result == 0)
		return EXIT_SUCCESS;
	if (has_lost_reader(error))
		raise(SIGPIPE);
	say("%s", error->message);
	return error->code == VMM_ERROR_TIMEOUT	     ? STATUS_TIMEOUT
	       : error->code == VMM_ERROR_CANNOT_RUN ? STATUS_CANNOT_RUN
	       : error->code == VMM_ERROR_NO_COMMAND ? STATUS_NOT_FOUND
						     : STATUS_FAILED;
}
