/* vmm-decode: the only program that parses an imported snapshot or an incoming migration. */
#include <unistd.h>

#include "decoder.h"
#include "fd.h"
#include "jail_child.h"

/* It holds the saved task state, and the maps of two layers of the largest size. */
#define MAX_MEMORY_BYTES (2 * GIB)

extern const struct jail_filter decoder_filter; /* from calls.c */

static int decode(struct decoder *decoder, uint64_t link_timeout_ms, struct error *err)
{
	struct decoder_message message;
	struct decoder_layers layers;

	if (decoder_read_manifest(decoder, &message, err) < 0)
		return -1;
	jail_write(&message, sizeof(message));
	if (read(JAIL_CONTROL_FD, &layers, sizeof(layers)) != sizeof(layers))
		return fail(err, "the decoder's parent has gone");
	if (decoder_attach_layers(decoder, &layers, err) < 0)
		return -1;
	decoder->chunks.timeout_ms = link_timeout_ms;
	do {
		if (decoder_read_data(decoder, &message, err) < 0)
			return -1;
		jail_write(&message, sizeof(message));
	} while (message.kind == DECODER_PROCEED);
	if (!link_timeout_ms)
		return 0;
	if (chunks_read(&decoder->chunks, err) != CHUNK_PROCEED)
		return fail(err, "the sender has not let go of the sandbox");
	message.kind = DECODER_PROCEED;
	jail_write(&message, sizeof(message));
	return 0;
}

int main(void)
{
	static struct decoder decoder;
	const struct jail_limits limits = { .fds = DECODER_LOG_FD + 1,
					    .threads = 1,
					    .file_bytes = 2 * LAYER_MAX_GROWTH,
					    .root = -1,
					    .memory_bytes = MAX_MEMORY_BYTES };
	struct decoder_config config;
	int fds[DECODER_FD_COUNT];
	struct error err;

	jail_begin(&config, sizeof(config), fds, ARRAY_LEN(fds));
	/* The filter names the descriptors that may be written. */
	for (int i = 0; i < DECODER_FD_COUNT; i++) {
		dup2(fds[i], DECODER_STREAM_FD + i);
		fd_close(&fds[i]);
	}
	decoder = (struct decoder){ .chunks.fd = DECODER_STREAM_FD,
				    .title = config.link_timeout_ms ? "the link" : "the file",
				    .shared = DECODER_SHARED_FD,
				    .disk_fd = DECODER_DISK_FD,
				    .memory_fd = DECODER_MEMORY_FD,
				    .log = config.link_timeout_ms ? DECODER_LOG_FD : -1 };
	if (jail_enter(&limits, &err) < 0 || jail_seal(&decoder_filter, &err) < 0 ||
	    decode(&decoder, config.link_timeout_ms, &err) < 0)
		jail_fail(&err);
	_exit(EXIT_SUCCESS);
}
