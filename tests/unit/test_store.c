/* Records, names and logs. */
#include "test.h"

#include <fcntl.h>
#include <unistd.h>

#include "events.h"
#include "fd.h"
#include "settings.h"
#include "tree.h"
#include "volume.h"

static const char *const bad_names[] = {
	"",	   "..",    ".",
	".hidden", "a/b",   "/a",
	"a..b",	   "a b",   "a\n",
	"-a",	   "a\x1b", "a:b",
	"é",	   "\x7f",  "0123456789012345678901234567890123456789012345678901234567890123",
};

TEST_EACH(a_name_that_could_mean_anything_else_is_refused, ARRAY_LEN(bad_names))
{
	FAILS_WITH(home_check_name("sandbox", bad_names[round], &problem), "name");
	SUCCEEDS(home_check_name("sandbox", "Web_1.2-b", &problem));
}

static const struct {
	const char *text, *path;
	bool read_only;
} uses[] = {
	{ "v:/data", "/data", false }, { "v://a//b/:ro", "/a/b", true },
	{ "v:/a:rw", "/a", false },    { "v", NULL, false },
	{ "v:data", NULL, false },     { "v:/", NULL, false },
	{ "v:/a/../b", NULL, false },  { "v:/a:r", NULL, false },
	{ "/home:/a", NULL, false },   { ":/a", NULL, false },
};

TEST_EACH(a_volume_is_a_name_and_a_plain_path, ARRAY_LEN(uses))
{
	struct volume_use use;
	int result = volume_parse(uses[round].text, &use, &problem);

	REQUIRE((result == 0) == (uses[round].path != NULL));
	if (result == 0)
		REQUIRE(!strcmp(use.path, uses[round].path) &&
			use.read_only == uses[round].read_only);
}

static struct record load(const void *text, size_t size)
{
	struct record record;
	AUTO_CLOSE int fd = open("record", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	SUCCEEDS(fd_write_all(fd, text, size));
	record_load(AT_FDCWD, "box", &record);
	return record;
}

/* As the first release wrote it. This text never changes. */
static const char format_1[] =
	"format=1\0id=0123456789abcdef0123\0lasting=1\0state=3\0reason=why\0created_at_ms=1\0"
	"started_at_ms=2\0expires_at_ms=3\0supervisor_pid=4\0monitor_pid=5\0next_task=6\0"
	"cgroup=/c\0vsock_file=/v\0config.name=box\0config.labels=a=b\0config.labels=c=\0"
	"config.kernel=/k\0config.initrd=/i\0config.append=a\0config.rootfs=/r\0config.disks=/"
	"d:ro\0"
	"config.volumes=v:/v\0config.cpus=2\0config.memory_bytes=7\0config.vsock=/v\0config.tap=t\0"
	"config.ip=10.0.0.2/24\0config.gateway=10.0.0.1\0config.jail=1\0config.boot_timeout_ms=8\0"
	"config.agent_timeout_ms=9\0config.copy_in=a:/b\0config.copy_out=/b:a\0"
	"config.copy_limit_bytes=10\0config.read_only=1\0config.disk_bytes=11\0config.ttl_ms=12\0"
	"config.pids=13\0config.cpu_quota_percent=14\0config.disk_bytes_per_s=15\0"
	"config.net_bytes_per_s=16\0config.log_bytes=17\0command.environment=A=1\0"
	"command.directory=/w\0command.user=u\0command.output_bytes=18\0";

TEST(a_record_of_format_1_is_read_whole)
{
	AUTO_FREE char *again = NULL;
	size_t size;

	enter_scratch_directory();
	struct record record = load(format_1, sizeof(format_1));
	REQUIRE(!record.damaged && record.state == VMM_STATE_STOPPED && record.config.pids == 13);
	ck_assert_str_eq(record.config.labels[1], "c=");
	SUCCEEDS(fields_write(record_fields, &record, &again, &size, &problem));
	/* The order of the fields is no part of the format. */
	REQUIRE(size == sizeof(format_1));
	for (const char *entry = format_1; *entry; entry += strlen(entry) + 1)
		REQUIRE(memmem(again, size, entry, strlen(entry) + 1));
	record_free(&record);
}

TEST(a_record_that_is_cut_anywhere_is_damaged_and_is_kept_unless_it_is_empty)
{
	enter_scratch_directory();
	for (size_t size = 0; size < sizeof(format_1); size++) {
		struct record record = load(format_1, size);

		REQUIRE(record.damaged && record_is_garbage(&record) == !size);
		record_free(&record);
	}
}

TEST(a_record_of_a_later_format_says_so_and_is_no_garbage)
{
	static const char later[] = "format=2\0novelty=1\0";

	enter_scratch_directory();
	struct record record = load(later, sizeof(later));
	CONTAINS(record.reason, "format 2");
	REQUIRE(!record_is_garbage(&record));
	record_free(&record);
}

TEST_EACH(no_damage_to_a_record_breaks_its_reader, 4)
{
	char text[sizeof(format_1)];
	unsigned damaged = 0;

	enter_scratch_directory();
	for (int step = 0; step < 1000; step++) {
		memcpy(text, format_1, sizeof(text));
		text[random_below(sizeof(text))] = "\0=x9"[random_below(4)];
		struct record record = load(text, sizeof(text));
		damaged += record.damaged;
		REQUIRE(record.state <= VMM_STATE_DEAD && (record.damaged || record.id));
		record_free(&record);
	}
	REQUIRE(damaged > 100 && damaged < 1000);
}

TEST(an_update_merges_labels_lifts_limits_and_changes_nothing_else)
{
	const struct sandbox_spec spec = {
		PURPOSE_CREATE, .config = { .rootfs = "r",
					    .labels = (const char *[]){ "a=1", "ab=2", NULL },
					    .pids = 9 }
	};
	struct vmm_config changes = { .labels = (const char *[]){ "a=3", "c", NULL },
				      .pids = VMM_UNLIMITED,
				      .ttl_ms = 1000 };
	struct record old, new;

	SUCCEEDS(settings_draft(&spec, &(struct image){ 0 }, &old, &problem));
	SUCCEEDS(settings_update(&old, &changes, &new, &problem));
	const char *const *labels = new.config.labels;
	REQUIRE(!strcmp(labels[0], "a=3") && !strcmp(labels[1], "ab=2") && !strcmp(labels[2], "c"));
	REQUIRE(!new.config.pids &&new.expires_at_ms >
			old.created_at_ms &&new.config.memory_bytes ==
		512 * MIB);
	record_free(&new);
	changes.disk_bytes = VMM_UNLIMITED;
	FAILS_WITH(settings_update(&old, &changes, &new, &problem), "can only grow");
	changes.disk_bytes = 0;
	changes.kernel = "other";
	FAILS_WITH(settings_update(&old, &changes, &new, &problem), "`--kernel` cannot be changed");
	record_free(&old);
}

static struct record logged = { .id = "0123456789abcdef0123",
				.config = { .name = "box", .log_bytes = 4 * KIB } };
#define LOG "logs/box.0123456789abcdef0123.jsonl"

static const char *read_log(void)
{
	static char text[64 * KIB];

	SUCCEEDS(file_read_text(LOG, text, sizeof(text)));
	return text;
}

TEST(a_full_log_takes_no_more_from_the_guest_but_still_takes_the_hosts_events)
{
	struct events events = { .log.fd = -1 };

	enter_scratch_directory();
	setenv("VMM_HOME", ".", true);
	SUCCEEDS(events_open(&events, &logged, &problem));
	for (int i = 0; i < 1000; i++)
		SUCCEEDS(events_record(&events, EVENT_CONSOLE,
				       json_pack("{so}", "text", json_text("\x1b\xff")), &problem));
	SUCCEEDS(events_record(&events, EVENT_REMOVED, NULL, &problem));
	const char *text = read_log(), *full = strstr(text, "log-full");
	REQUIRE(strlen(text) < 5 * KIB && full && !strstr(full + 1, "log-full") &&
		strstr(full, "removed") && !strchr(text, '\x1b'));
}

TEST(a_line_that_a_crash_cut_short_is_dropped)
{
	struct events events = { .log.fd = -1 };

	enter_scratch_directory();
	setenv("VMM_HOME", ".", true);
	SUCCEEDS(tree_make_parents(LOG, 0700));
	write_file(LOG, "{}\n{\"time\":");
	SUCCEEDS(events_open(&events, &logged, &problem));
	SUCCEEDS(events_record(&events, EVENT_LOST, NULL, &problem));
	REQUIRE(text_after(read_log(), "{}\n{\"time\":\"2"));
}
