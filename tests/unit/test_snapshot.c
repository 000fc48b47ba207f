#include "test.h"

#include <fcntl.h>
#include <unistd.h>

#include "bitmap.h"
#include "checkpoint.h"
#include "fd.h"
#include "layers.h"
#include "session_pair.h"

#define BLOCKS 700

TEST_EACH(the_runs_of_a_bitmap_are_its_granules_that_have_a_bit, 64)
{
	_Alignas(uint64_t) uint8_t bits[128] = { 0 };
	uint64_t end = 1 + random_below(8 * sizeof(bits)),
		 granule = 1 + random_below(BIT(random_below(8)));
	bool expected[8 * sizeof(bits) + 1] = { 0 };

	for (uint64_t left = random_below(BIT(random_below(12))); left; left--)
		bit_set(bits, random_below(8 * sizeof(bits)));
	for (uint64_t i = 0; i < end; i++)
		for (uint64_t j = align_down(i, granule); j < MIN(align_up(i + 1, granule), end);
		     j++)
			expected[j] |= bit_test(bits, i);
	for (struct bitmap_run run = { 0 }; bitmap_next_run(bits, end, granule, &run);) {
		REQUIRE(!expected[run.end]);
		for (uint64_t i = run.start; i < run.end; expected[i++] = false)
			REQUIRE(expected[i]);
	}
	REQUIRE(!memchr(expected, true, sizeof(expected)));
}

static uint8_t model[BLOCKS][LAYER_BLOCK], poured[BLOCKS][LAYER_BLOCK];

static int keep(struct sink *sink, uint64_t offset, const void *data, size_t size,
		struct error *err)
{
	(void)sink;
	(void)err;
	if (data)
		memcpy((uint8_t *)poured + offset, data, size);
	else
		memset((uint8_t *)poured + offset, 0, size);
	return 0;
}

/* Memory in even rounds, and otherwise a disk over an image of ones. */
static struct backing make_backing(int round)
{
	enter_scratch_directory();
	memset(model, round % 2, sizeof(model));
	return (struct backing){ open(".", O_RDONLY),
				 round % 2 ? file_holding(model, sizeof(model)) : -1,
				 sizeof(model) };
}

static void add_layer(const struct backing *backing, struct chain *chain)
{
	AUTO_CLOSE_DRAFT struct draft draft = DRAFT_NONE;

	SUCCEEDS(draft_open(&draft, backing, !chain->count, &problem));
	for (uint64_t left = random_below(BIT(random_below(7))); left; left--) {
		uint64_t first = random_below(BLOCKS),
			 size = (1 + random_below(MIN(BLOCKS - first, 9))) * LAYER_BLOCK;
		uint8_t *data =
			memset((uint8_t *)model + first * LAYER_BLOCK, (int)random_below(4), size);

		SUCCEEDS(draft.sink.put(&draft.sink, first * LAYER_BLOCK, *data ? data : NULL, size,
					&problem));
	}
	SUCCEEDS(draft_seal(&draft, &problem));
	chain->links[chain->count++] = draft.link;
}

static bool holds_model(const struct backing *backing, const struct chain *chain)
{
	memset(poured, backing->parent >= 0, sizeof(poured));
	SUCCEEDS(layers_verify(backing, chain, &problem));
	SUCCEEDS(layers_copy(backing, chain, &(struct sink){ keep }, &problem));
	return memcmp(poured, model, sizeof(model)) == 0;
}

TEST_EACH(a_chain_that_is_merged_again_and_again_agrees_with_a_model, 4)
{
	struct backing backing = make_backing(round);
	char text[CHAIN_TEXT_BYTES];
	struct chain chain = { 0 };

	for (int i = 0; i < 20; i++) {
		add_layer(&backing, &chain);
		SUCCEEDS(layers_shorten(&backing, &chain, LAYER_MAX_FROZEN, &problem));
		SUCCEEDS(chain_parse(chain_format(&chain, text), &chain, &problem));
		chain_sweep(backing.directory, (const char *[]){ text, NULL });
		REQUIRE(holds_model(&backing, &chain));
	}
}

TEST(a_layer_that_still_has_a_writer_is_copied_and_not_shared)
{
	struct backing backing = make_backing(1);
	struct chain chain = { 0 };

	add_layer(&backing, &chain);
	add_layer(&backing, &chain);
	const struct chain before = chain;
	int writer = open(chain.links[1].file, O_RDWR);
	chain.links[0].bytes = chain.links[1].bytes = 0;
	SUCCEEDS(layers_seal(&backing, &chain, &problem));
	REQUIRE(memcmp(&chain.links[0], &before.links[0], sizeof(*chain.links)) == 0);

	SUCCEEDS(pwrite(writer, "x", 1, (off_t)before.links[1].bytes - 1));
	REQUIRE(holds_model(&backing, &chain));
	FAILS_WITH(layers_verify(&backing, &before, &problem), "its checksum is wrong");
}

TEST(memory_that_changes_in_scattered_pages_needs_a_bounded_number_of_mappings)
{
	const uint64_t pages = UINT64_C(4) * LAYER_MAX_RUNS;
	struct backing backing = make_backing(0);
	struct chain chain = { 0 };
	struct draft draft;
	struct layer top;
	uint64_t runs = 0;

	add_layer(&backing, &chain);
	backing.size = pages * LAYER_BLOCK;
	SUCCEEDS(draft_open(&draft, &backing, false, &problem));
	for (uint64_t page = 0; page < pages; page += 3)
		SUCCEEDS(draft.sink.put(&draft.sink, page * LAYER_BLOCK, NULL, LAYER_BLOCK,
					&problem));
	SUCCEEDS(draft_seal(&draft, &problem));
	chain.links[chain.count++] = draft.link;
	SUCCEEDS(layers_shorten(&backing, &chain, LAYER_MAX_FROZEN, &problem));
	SUCCEEDS(layer_open(&top,
			    chain_open(backing.directory, &chain.links[chain.count - 1], &problem),
			    -1, backing.size, &problem));
	for (struct bitmap_run run = { 0 }; bitmap_next_run(top.map, pages, 1, &run);)
		runs++;
	REQUIRE(runs <= LAYER_MAX_RUNS);
}

static struct iovec read_fixtures_tasks(void)
{
	static struct checkpoint saved;
	struct chunks chunks = { .fd = open(FIXTURES "format-1.snapshot", O_RDONLY) };
	int kind;

	SUCCEEDS(checkpoint_read_manifest(&saved, &chunks, &problem));
	while ((kind = chunks_read(&chunks, &problem)) != CHUNK_END)
		SUCCEEDS(kind);
	SUCCEEDS(checkpoint_read_state(&saved, &chunks, &problem));
	return saved.saved_tasks;
}

static bool backlog_is(const struct backlog *backlog, const char *text)
{
	return backlog->ring.used == strlen(text) &&
	       memcmp(backlog->ring.data, text, strlen(text)) == 0;
}

TEST(the_saved_task_state_of_format_1_has_its_commands_and_names_and_is_saved_the_same)
{
	struct iovec saved_tasks = read_fixtures_tasks();
	size_t size;

	SUCCEEDS(pair_load(saved_tasks, &problem));
	const struct tasks *tasks = &pair.sandbox.tasks;
	const struct backlog *backlogs = pair.session.tasks.items[0]->backlogs;
	const struct task *ended = tasks->items[0], *running = tasks->items[1];
	REQUIRE(tasks->count == 2 && ended->finished && ended->outcome.value == 5);
	REQUIRE(backlog_is(&backlogs[0], "out\n") && backlog_is(&backlogs[1], "err\n"));
	REQUIRE(task_is_in_guest(running) && running->takes_input);
	REQUIRE(strcmp(names_at(&pair.sandbox.network.names, WIRE_FIRST_NAMED_ADDRESS)->text,
		       "web.test") == 0);

	pair.guest.agent.cloning.answer.boot_id = tasks->head.boot_id;
	AUTO_FREE char *again = fd_read_all(pair_save(&problem), MIB, &size);
	REQUIRE(again && size == saved_tasks.iov_len &&
		memcmp(again, saved_tasks.iov_base, size) == 0);
}

TEST_EACH(no_damage_to_a_saved_task_state_breaks_the_session_or_the_supervisor, 4)
{
	struct iovec saved_tasks = read_fixtures_tasks();
	unsigned refused = 0;

	for (int life = 0; life < 500; life++) {
		size_t size = random_below(8) ? saved_tasks.iov_len
					      : 1 + random_below(saved_tasks.iov_len);
		AUTO_FREE char *bytes = memcpy(malloc(size), saved_tasks.iov_base, size);

		bytes[random_below(size)] = "\0=0189a"[random_below(7)];
		refused += pair_load((struct iovec){ bytes, size }, &problem) < 0;
		SUCCEEDS(pair_turn(0, &problem));
	}
	REQUIRE(refused > 0 && refused < 500);
}
