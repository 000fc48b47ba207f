/* Command lines, and --config files as people save them. */
#include "test.h"

#include <fcntl.h>
#include <iconv.h>
#include <sanitizer/lsan_interface.h>

#include "fd.h"
#include "options.h"
#include "text.h"

static struct invocation got;

/* The program never frees its options. */
static int parse(enum command_id command, const char *line)
{
	__lsan_disable();
	char **words = calloc(32, sizeof(*words)), *rest = strdup(line);
	for (size_t i = 0; rest; i++)
		words[i] = strsep(&rest, " ");
	int result = options_parse(&commands[command], words, &got, &problem);
	__lsan_enable();
	return result;
}

TEST(options_may_stand_on_either_side_of_a_name_but_not_after_a_program)
{
	static const char *const lines[] = { "-i box -w /w -- ls -t", "box -iw/w ls -t",
					     "-i --workdir=/w -- box ls -t" };

	FOR_EACH (line, lines) {
		SUCCEEDS(parse(COMMAND_EXEC, *line));
		REQUIRE(!strcmp(got.operands[0], "box") && got.interactive && !got.terminal);
		REQUIRE(!strcmp(got.command.directory, "/w") &&
			!strcmp(got.command.arguments[1], "-t"));
	}
}

TEST(limits_are_read_as_people_type_them)
{
	SUCCEEDS(parse(COMMAND_UPDATE, "box --cpu-quota 0.25 --disk-rate 10MB/s --ttl none"));
	REQUIRE(got.config.cpu_quota_percent == 25 && got.config.disk_bytes_per_s == 10 * MIB &&
		got.config.ttl_ms == VMM_UNLIMITED);
	SUCCEEDS(parse(COMMAND_UPDATE, "box --cpu-quota 150% --net-rate 4096 -m 100"));
	REQUIRE(got.config.cpu_quota_percent == 150 && got.config.net_bytes_per_s == 4096 &&
		got.config.memory_bytes == 100 * MIB);
	FAILS_WITH(parse(COMMAND_UPDATE, "box --cpu-quota 1G"), "not a share of the CPU");
	FAILS_WITH(parse(COMMAND_UPDATE, "box --cpus none"), "not a count");
}

TEST(no_command_has_two_options_of_one_name_or_letter)
{
	FOR_EACH (command, commands)
		FOR_EACH_OPTION (option, command)
			FOR_EACH_OPTION (other, command)
				REQUIRE(option == other ||
					(strcmp(option->name, other->name) != 0 &&
					 (!option->letter || option->letter != other->letter)));
}

static const char *const samples[] = {
	"# café\nrootfs: ré.ext4\nmemory: 1G\nread-only: yes\ntty: false\n"
	"env:\n  A: 1\n  B: two words\nlabel: [a=b]\ncommand:\n- sh\n- '-c'\n",
	"{\n\t\"rootfs\": \"r\\u00e9.ext4\",\n\t\"memory\":1024,\"read-only\":true,\n"
	"\t\"env\": [\"A=1\", \"B=two words\"],\n"
	"\t\"label\": {\"a\": \"b\"}, \"command\": [\"sh\", \"-c\"]\n}",
};
static const char *const encodings[] = { "UTF-8", "UTF-16LE", "UTF-16BE" };
static const char *const newlines[] = { "\n", "\r\n", "\r", "  \n\n" };

static void save(const char *text, const char *encoding, bool with_mark, const char *newline)
{
	char plain[KIB], encoded[4 * KIB], *in = plain, *out = encoded;
	char *end = stpcpy(plain, with_mark ? "\xef\xbb\xbf" : "");
	iconv_t converter = iconv_open(encoding, "UTF-8");

	for (; *text; text++)
		end = stpcpy(end, *text == '\n' ? newline : (char[]){ *text, '\0' });
	size_t size = (size_t)(end - plain), room = sizeof(encoded);
	REQUIRE(iconv(converter, &in, &size, &out, &room) == 0);
	iconv_close(converter);
	AUTO_CLOSE int fd = open("file", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	SUCCEEDS(fd_write_all(fd, encoded, (size_t)(out - encoded)));
}

static void expect_the_sample(void)
{
	SUCCEEDS(parse(COMMAND_RUN, "--config file"));
	ck_assert_str_eq(got.config.rootfs, "ré.ext4");
	ck_assert_str_eq(got.command.environment[1], "B=two words");
	ck_assert_str_eq(got.config.labels[0], "a=b");
	ck_assert_str_eq(got.command.arguments[1], "-c");
	REQUIRE(got.config.memory_bytes == GIB && got.config.read_only && !got.terminal &&
		!got.config.kernel);
}

TEST_EACH(a_file_means_the_same_however_it_was_saved, ARRAY_LEN(encodings))
{
	enter_scratch_directory();
	FOR_EACH (sample, samples) {
		FOR_EACH (newline, newlines) {
			save(*sample, "UTF-8", false, *newline);
			expect_the_sample();
			save(*sample, encodings[round], true, *newline);
			expect_the_sample();
		}
	}
}

TEST(a_file_in_another_encoding_is_refused_with_its_line)
{
	static const struct {
		const char *encoding, *message;
		bool with_mark;
	} cases[] = {
		{ "WINDOWS-1252", "file, line 2: this is not UTF-8 text", false },
		{ "UTF-16LE", "file, line 1: this is not UTF-8 text", false },
		{ "UTF-32LE", "file, line 1: this is not UTF-8 text", true },
	};

	enter_scratch_directory();
	FOR_EACH (each, cases) {
		save("#\n# café au lait\n", each->encoding, each->with_mark, "\r\n");
		FAILS_WITH(parse(COMMAND_RUN, "--config file"), each->message);
		FAILS_WITH(parse(COMMAND_RUN, "--env-file file"), each->message);
	}
	save("A=1\n", "UTF-16LE", true, "\n");
	FAILS_WITH(parse(COMMAND_RUN, "--env-file file"), "file, line 1: this is not UTF-8 text");
}

TEST_EACH(a_control_character_is_refused_with_its_line_in_each_encoding, ARRAY_LEN(encodings))
{
	enter_scratch_directory();
	save("# \u4e0a\u0a05\ncpus: 1\nappend: \x01\n", encodings[round], true, "\r\n");
	FAILS_WITH(parse(COMMAND_RUN, "--config file"), "file, line 3: ");
}

TEST(the_command_line_overrides_a_file_and_adds_to_its_lists)
{
	enter_scratch_directory();
	write_file("file", samples[0]);
	SUCCEEDS(parse(COMMAND_RUN, "-m 128 -e C=3 --config file -- true"));
	REQUIRE(got.config.memory_bytes == 128 * MIB && !strcmp(got.command.environment[2], "C=3"));
	REQUIRE(!strcmp(got.command.arguments[0], "true") && !got.command.arguments[1]);
}

static void expect_variables(const char *expected)
{
	char all[KIB] = "";

	FOR_EACH_TEXT (variable, got.command.environment)
		text_append(all, sizeof(all), "[%s]", *variable);
	ck_assert_str_eq(all, expected);
}

TEST(an_empty_string_is_a_value_and_only_a_name_in_a_list_takes_the_hosts)
{
	enter_scratch_directory();
	setenv("TOKEN", "host", true);
	write_file("file", "env: {TOKEN: '', B: 'null'}");
	SUCCEEDS(parse(COMMAND_RUN, "--config file"));
	expect_variables("[TOKEN=][B=null]");
	write_file("file", "env: [TOKEN]");
	SUCCEEDS(parse(COMMAND_RUN, "--config file"));
	expect_variables("[TOKEN=host]");
}

TEST_EACH(json_may_spell_a_character_as_a_surrogate_pair, 2)
{
	enter_scratch_directory();
	save("{\n\t\"env\": {\"A\": \"\\ud83d\\ude00\", \"B\": 0.1}\n}\n", "UTF-8", round, "\r\n");
	SUCCEEDS(parse(COMMAND_RUN, "--config file"));
	expect_variables("[A=\xf0\x9f\x98\x80][B=0.1]");
}

TEST_EACH(a_file_of_variables_is_read_as_docker_does_with_or_without_a_mark, 2)
{
	enter_scratch_directory();
	setenv("TOKEN", "host", true);
	unsetenv("ABSENT");
	for (size_t i = 0; i < 3; i++) {
		save("# note\n\n \tA=café # $B \nB=\"x=y\"\nTOKEN\nABSENT\nEMPTY=", "UTF-8", round,
		     newlines[i]);
		SUCCEEDS(parse(COMMAND_EXEC, "box -e A=last --env-file file"));
		expect_variables("[A=café # $B ][B=\"x=y\"][TOKEN=host][EMPTY=][A=last]");
	}
}

TEST(a_mistake_in_a_file_of_variables_is_given_by_its_line_and_not_quoted)
{
	static const char *const lines[] = { "A=1\r\nexport B=hush", "\nB =hush", "#\n=hush",
					     "\nhush hush", "\n\xc2\xa0hush=1" };

	enter_scratch_directory();
	FOR_EACH (line, lines) {
		write_file("file", *line);
		FAILS_WITH(parse(COMMAND_RUN, "--env-file file"), "file, line 2: ");
		REQUIRE(!strstr(problem.text, "hush"));
	}
	FAILS_WITH(parse(COMMAND_RUN, "--env-file absent"), "cannot read absent");
}

static const char *const mistakes[][2] = {
	{ "cpus: 1\r\n\r\nmemroy: 1G\r\n",
	  "file, line 3: there is no option memroy; did you mean memory?" },
	{ "{\n\"cpus\": 1,\n\"nonsense\": 2}", "line 3: there is no option nonsense" },
	{ "cpus: 1\nmemory: lots", "line 2: memory 'lots' is not a size" },
	{ "cpus: 1\ncpus: 2", "line 2: cpus is given twice" },
	{ "follow: true", "vmm run has no option follow" },
	{ "\ntty: maybe", "line 2: tty is true or false" },
	{ "cpus: [1]", "cpus takes one value" },
	{ "disk: {a: b}", "disk takes text, or a list" },
	{ "env:\n- [a]", "line 2: there is a list or a mapping within" },
	{ "command: echo hello", "a list of words" },
	{ "config: file", "only for the command line" },
	{ "env:\r\n\tA: 1", "indent with spaces" },
	{ "cpus:\xc2\xa0"
	  "1\ntty: no",
	  "no-break space" },
	{ "- cpus", "must be a mapping" },
	{ "cpus: 1\n---\ncpus: 2", "a second document" },
	{ "cpus: 1\nappend: 'open", "line 2: this is not valid YAML" },
	{ "{\n\"append\": \"\\ud83d\"}", "line 2: this is not valid YAML: found invalid Unicode" },
	{ "{\"append\": \"\\ud83d\\ude00\", \"nonsense\": 2}",
	  "file: there is no option nonsense" },
	{ "cpus: 1\nappend: \x01", "line 2: this is not UTF-8 text: control characters" },
	{ "append: \"a\\0b\"", "append takes one value" },
	{ "env: &self [*self]", "each item of env must be text" },
	{ "cpus: 1\nenv: {TOKEN: }", "line 2: TOKEN has no value" },
	{ "env:\n  A: 1\n  TOKEN:\n  B: 2", "line 3: TOKEN has no value" },
	{ "env: {TOKEN}", "line 1: TOKEN has no value" },
	{ "cpus: 1\ntimeout:\n\n\ntty: no", "line 2: timeout has no value" },
	{ "cpus: 1\nread-only: # yes", "line 2: read-only has no value" },
	{ "label: {a: ~}", "line 1: a has no value" },
	{ "{\n\"cpus\": 1,\n\"kernel\": null}", "line 3: kernel has no value" },
	{ "deny:\n- a.test\n-\n- b.test", "line 3: an item of a list is blank" },
	{ "command: [echo, null]", "line 1: an item of a list is blank or null" },
};

TEST_EACH(a_mistake_in_a_file_is_named_with_its_line, ARRAY_LEN(mistakes))
{
	enter_scratch_directory();
	write_file("file", mistakes[round][0]);
	FAILS_WITH(parse(COMMAND_RUN, "--config file"), mistakes[round][1]);
}

TEST(a_file_that_is_endless_or_nested_without_end_is_refused_at_once)
{
	static char nested[MIB];

	enter_scratch_directory();
	FAILS_WITH(parse(COMMAND_RUN, "--config /dev/zero"), "too large");
	FAILS_WITH(parse(COMMAND_RUN, "--config ."), "Is a directory");
	memset(nested, '[', sizeof(nested) - 1);
	write_file("file", nested);
	FAILS_WITH(parse(COMMAND_RUN, "--config file"), "within a value");
}
