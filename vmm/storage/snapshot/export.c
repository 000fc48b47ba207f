/* Verifies, exports and imports stored snapshots. */
#include <sys/file.h>

#include "fd.h"
#include "handlers.h"
#include "image.h"
#include "incoming.h"
#include "layers.h"
#include "snapshot.h"
#include "variable_names.h"

#define TITLE "the file"

static struct {
	struct checkpoint checkpoint;
	struct bases bases;
	struct backing disk, memory;
	struct chain disk_chain, memory_chain;
} snapshot;

int handle_verify(const char *name, struct error *err)
{
	const struct record *record = &snapshot.checkpoint.record;
	int directory = snapshot_load(name, &snapshot.checkpoint, err);

	if (directory < 0)
		return -1;
	if (bases_open(&snapshot.bases, &snapshot.checkpoint, directory, err) == 0) {
		snapshot.disk = bases_disk(&snapshot.bases, &snapshot.checkpoint, directory);
		snapshot.memory = bases_memory(&snapshot.checkpoint, directory);
		if (chain_parse(record->frozen, &snapshot.disk_chain, err) == 0 &&
		    chain_parse(record->memory, &snapshot.memory_chain, err) == 0 &&
		    layers_verify(&snapshot.disk, &snapshot.disk_chain, err) == 0 &&
		    layers_verify(&snapshot.memory, &snapshot.memory_chain, err) == 0)
			return 0;
	}
	err->code = VMM_ERROR_INVALID;
	return fail_within(err, "the snapshot %s cannot be used: ", name);
}

/* Drops the values of variables. Those that the image sets stay: the other host has that image. */
static int drop_values(struct record *record, struct error *err)
{
	static const char **names;
	AUTO_CLOSE int store = record->config.image ? image_lock_store(LOCK_SH, err) : -1;
	AUTO_FREE_IMAGE struct image image = { 0 };
	bool has_image = store >= 0 && image_read(store, record->config.image, &image, err) == 0;

	names = variable_names(record->command.environment,
			       has_image ? image.settings.environment : NULL);
	record->command.environment = names;
	return names ? 0 : fail(err, "out of memory");
}

static int write_stream(struct chunks *chunks, struct error *err)
{
	struct checkpoint *checkpoint = &snapshot.checkpoint;
	struct chunk_sink disk = chunk_sink_make(chunks, CHUNK_DISK, TITLE);
	struct chunk_sink memory = chunk_sink_make(chunks, CHUNK_MEMORY, TITLE);

	checkpoint->stamps = NULL;
	checkpoint->record.rootfs_digest = NULL;
	checkpoint->record.frozen = checkpoint->record.memory = NULL;
	checkpoint->digests = bases_digest(&snapshot.bases, &checkpoint->record, err);
	if (!checkpoint->digests ||
	    (checkpoint->disk_only && drop_values(&checkpoint->record, err) < 0))
		return -1;
	if (checkpoint_write_manifest(checkpoint, chunks, err) < 0)
		return fail_within(err, TITLE " ");
	if (layers_copy(&snapshot.disk, &snapshot.disk_chain, &disk.sink, err) < 0 ||
	    layers_copy(&snapshot.memory, &snapshot.memory_chain, &memory.sink, err) < 0)
		return -1;
	if (chunks_write(chunks, CHUNK_END, 0, NULL, 0, err) < 0 ||
	    checkpoint_write_state(checkpoint, chunks, err) < 0)
		return fail_within(err, TITLE " ");
	return 0;
}

/* The snapshot is verified first. Otherwise damage would be exported with valid checksums. */
int handle_export(const struct export_snapshot_request *request, struct error *err)
{
	struct chunks chunks = { .fd = request->fds.output };

	if (handle_verify(request->name, err) < 0)
		return -1;
	return write_stream(&chunks, err) < 0
		       ? fail_within(err, "cannot export the snapshot %s: ", request->name)
		       : 0;
}

int handle_import(const struct import_snapshot_request *request, struct error *err)
{
	static struct incoming incoming;
	int directory = request->fds.draft;

	if (incoming_begin(&incoming, request->fds.input, directory, -1, request->rootfs, err) ==
		    0 &&
	    incoming_wait(&incoming, BIT(DECODER_STATE), err) >= 0 &&
	    incoming_seal(&incoming, err) == 0 &&
	    checkpoint_save(directory, &incoming.checkpoint, true, err) == 0)
		return 0;
	jail_end(&incoming.decoder);
	return fail_within(err, "cannot import the snapshot %s: ", request->name);
}
