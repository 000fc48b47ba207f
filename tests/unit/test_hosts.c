/* The lines that the agent adds to /etc/hosts. */
#include "test.h"

#include "hosts.h"
#include "root_setup.h"

#define OURS(name) "127.0.0.1 " name " # From vmm\n"
#define BOTH "127.0.0.1 localhost sandbox\n"

static const struct {
	const char *old, *hostname, *init_hostname, *expected;
} cases[] = {
	{ "", NULL, NULL, ROOT_SETUP_HOSTS_TEXT },
	{ "", "box", "box", ROOT_SETUP_HOSTS_TEXT OURS("box") },
	{ BOTH, "sandbox", "", BOTH },
	{ "127.0.0.1\tlocalhost", NULL, NULL, "127.0.0.1\tlocalhost\n" OURS("sandbox") },
	{ "10.0.0.1 db\n", "a", "b.test",
	  "10.0.0.1 db\n" OURS("localhost") OURS("sandbox") OURS("a") OURS("b.test") },
	/* Only a whole word outside a comment is a name, in either case. */
	{ "::1 LocalHost sandboxes # sandbox\n", NULL, NULL,
	  "::1 LocalHost sandboxes # sandbox\n" OURS("sandbox") },
	{ BOTH " 10.0.0.2 box\r\n", "box", NULL, BOTH " 10.0.0.2 box\r\n" },
	/* A clone drops its parent's line, and nothing of the user's. */
	{ BOTH OURS("parent") "127.0.0.1 mine\n", "child", NULL,
	  BOTH "127.0.0.1 mine\n" OURS("child") },
	{ BOTH OURS("box") "10.0.0.1 db\n", "box", NULL, BOTH OURS("box") "10.0.0.1 db\n" },
	{ BOTH, "a\n10.0.0.1 bank", "two words", BOTH },
};

TEST_EACH(a_hosts_file_gains_only_the_names_that_it_lacks, ARRAY_LEN(cases))
{
	const char *hostname = cases[round].hostname, *init_hostname = cases[round].init_hostname;
	AUTO_FREE char *text = hosts_complete(cases[round].old, hostname, init_hostname);
	AUTO_FREE char *again = hosts_complete(text, hostname, init_hostname);

	ck_assert_str_eq(text, cases[round].expected);
	ck_assert_str_eq(again, text);
}

TEST(an_inits_hostname_is_the_first_word_outside_a_comment)
{
	ck_assert_str_eq(hosts_parse_hostname((char[]){ "# a\n\n web \nb\n" }), "web");
	ck_assert_str_eq(hosts_parse_hostname((char[]){ "# a" }), "");
}
