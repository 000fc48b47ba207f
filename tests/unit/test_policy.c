/* No packet is sent here, so the addresses may be real ones. */
#include "network_options.h"
#include "test.h"
#include "trust.h"
#include "upstream.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static struct policy policy;

static int parse(const char *const *allow, const char *const *deny)
{
	policy_free(&policy);
	return policy_parse(allow, deny, &policy, &problem);
}

static struct address address_of(const char *text)
{
	struct address address;

	REQUIRE(address_parse(text, &address));
	return address;
}

/* Each range's edges, and the addresses just past them. */
static const char *const classes[][2] = {
	{ "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::1",
	  "loopback" },
	{ "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 "
	  "100.64.0.0 "
	  "100.127.255.255 fc00:: fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::c0a8:101 2002:a00:1::",
	  "private" },
	{ "169.254.0.0 169.254.255.255 fe80::1 febf::1", "link-local" },
	{ "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 "
	  "::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::",
	  "metadata" },
	{ "224.0.0.0 239.255.255.255 ff02::1", "multicast" },
	{ "0.0.0.0 0.255.255.255 192.0.0.1 198.18.0.0 198.19.255.255 240.0.0.0 255.255.255.255 :: "
	  "::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::1 100::1 2001::1 1fff::1 4000:: fe00::",
	  "reserved" },
	{ "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
	  "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 "
	  "198.17.255.255 198.20.0.0 223.255.255.255 2000:: 2001:200:: 3fff:ffff:: ::ffff:1.0.0.0 "
	  "64:ff9b::100:0 2002:100::",
	  "public" },
};

TEST_EACH(each_address_has_its_class, ARRAY_LEN(classes))
{
	AUTO_FREE char *texts = strdup(classes[round][0]);
	char *rest = texts;

	for (const char *text; (text = strsep(&rest, " "));) {
		struct address address = address_of(text);

		ck_assert_msg(
			!strcmp(address_classify(&address).name ?: "public", classes[round][1]),
			"%s", text);
	}
}

static const struct {
	const char *allow, *deny, *name, *address;
	uint16_t port;
	enum verdict_kind verdict;
} cases[] = {
	{ "a.test", "none", "a.test", "1.1.1.1", 80, VERDICT_ALLOWED },
	{ "A.Test.", "none", "a.test", "2000::1", 443, VERDICT_ALLOWED },
	{ "a.test", "none", "a.test", "1.1.1.1", 22, VERDICT_UNLISTED },
	{ "a.test:22", "none", "a.test", "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "a.test:80/udp", "none", "a.test", "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "a.test:1,20-22/tcp", "none", "a.test", "1.1.1.1", 22, VERDICT_ALLOWED },
	{ "a.test", "none", "b.a.test", "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "a.test", "none", NULL, "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "*.a.test", "none", "c.b.a.test", "1.1.1.1", 80, VERDICT_ALLOWED },
	{ "*.a.test", "none", "a.test", "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "*.a.test", "none", "ba.test", "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "a.test", "none", "a.test", "10.0.0.1", 80, VERDICT_INTERNAL },
	{ "a.test:*", "a.test", "a.test", "1.1.1.1", 22, VERDICT_DENIED },
	{ "a.test:*", "a.test:23", "a.test", "1.1.1.1", 22, VERDICT_ALLOWED },
	{ "a.test", "1.0.0.0/8", "a.test", "64:ff9b::101:101", 80, VERDICT_DENIED },
	{ "a.test", "public", "a.test", "1.1.1.1", 80, VERDICT_DENIED },
	{ "a.test", "public", "a.test", NULL, 80, VERDICT_DENIED },
	{ "10.0.0.0/8", "public", NULL, "10.0.0.1", 80, VERDICT_ALLOWED },
	{ "public", "none", "db.internal", NULL, 443, VERDICT_UNLISTED },
	{ "public", "none", NULL, "1.1.1.1", 443, VERDICT_ALLOWED },
	{ "public", "none", NULL, "169.254.169.254", 80, VERDICT_INTERNAL },
	{ "0.0.0.0/0", "none", NULL, "192.168.0.1", 80, VERDICT_INTERNAL },
	{ "0.0.0.0/0", "none", NULL, "2000::1", 80, VERDICT_UNLISTED },
	{ "::/0", "none", NULL, "1.1.1.1", 80, VERDICT_UNLISTED },
	{ "::/0", "none", NULL, "::1", 80, VERDICT_INTERNAL },
	{ "64:ff9b::/96", "none", NULL, "64:ff9b::a00:1", 80, VERDICT_INTERNAL },
	{ "10.0.0.0/7", "none", NULL, "10.0.0.1", 80, VERDICT_INTERNAL },
	{ "10.1.0.0/16:5432", "none", NULL, "10.1.255.255", 5432, VERDICT_ALLOWED },
	{ "10.1.0.0/16", "none", NULL, "10.2.0.0", 80, VERDICT_UNLISTED },
	{ "169.254.0.0/16", "none", NULL, "169.254.169.254", 80, VERDICT_INTERNAL },
	{ "169.254.169.254", "none", NULL, "169.254.169.254", 80, VERDICT_ALLOWED },
	{ "localhost:3000", "none", NULL, "127.0.0.1", 3000, VERDICT_ALLOWED },
	{ "[fd00::1]:22", "none", NULL, "fd00::1", 22, VERDICT_ALLOWED },
	{ "[fd00::/8]:22", "none", NULL, "fd00::1", 22, VERDICT_ALLOWED },
	{ "fd00::/8:22", "none", NULL, "fd00:ec2::254", 22, VERDICT_INTERNAL },
	{ "fd00::1", "none", NULL, "fd00::1", 443, VERDICT_ALLOWED },
};

TEST_EACH(a_flow_gets_its_verdict, ARRAY_LEN(cases))
{
	struct address address = address_of(cases[round].address ?: "::");
	const struct destination to = { cases[round].name, cases[round].address ? &address : NULL,
					false, IPPROTO_TCP, cases[round].port };

	SUCCEEDS(parse(LIST(cases[round].allow), LIST(cases[round].deny)));
	ck_assert_int_eq(policy_judge(&policy, &to).kind, cases[round].verdict);
}

TEST(public_lets_a_resolver_hear_only_of_names_that_may_be_public)
{
	SUCCEEDS(parse(LIST("public"), LIST("*.bad.test", "a.test:22")));
	REQUIRE(policy_judge_name(&policy, "a.test").kind == VERDICT_ALLOWED);
	FOR_EACH_TEXT (name, LIST("x.bad.test", "intranet", "metadata.google.internal",
				  "a.localhost", "1.0.0.10.in-addr.arpa"))
		REQUIRE(policy_judge_name(&policy, *name).kind != VERDICT_ALLOWED);
	FOR_EACH_TEXT (denial, LIST("a.test:*", "a.test/tcp", "a.test:80,400-500", "public:*")) {
		SUCCEEDS(parse(LIST("public"), LIST(*denial)));
		REQUIRE(policy_judge_name(&policy, "a.test").kind == VERDICT_DENIED);
	}
	SUCCEEDS(parse(LIST("public"), LIST("public")));
	REQUIRE(policy_judge_name(&policy, "a.test").kind == VERDICT_DENIED);
}

static const char *const mistakes[][2] = {
	{ "", "is not a name" },	  { "a..test", "is not a name" },
	{ "a.test/path", "not a name" },  { "0x7f000001", "is not a name" },
	{ "[a.test", "is not a name" },	  { "*", "give public" },
	{ "a.*.test", "has a *" },	  { "*a.test", "has a *" },
	{ "a.test,b.test", "a comma" },	  { "127.1", "is no address" },
	{ "010.0.0.1", "is no address" }, { "10.1.2.3/8", "no bit set" },
	{ "10.0.0.0/33", "no address" },  { "b\xc3\xbc.test", "xn--" },
	{ "http://a.test", "is a URL" },  { "a.test:", "bad port" },
	{ "a.test:0", "bad port" },	  { "a.test:65536", "bad port" },
	{ "a.test:9-8", "bad port" },	  { "a.test:80/sctp", "" },
	{ "a.test/udp", "needs a port" },
};

TEST_EACH(a_malformed_rule_is_named, ARRAY_LEN(mistakes))
{
	FAILS_WITH(parse(LIST(mistakes[round][0]), NULL), mistakes[round][1]);
	CONTAINS(problem.text, mistakes[round][0]);
}

TEST(no_text_upsets_the_parsers_of_options)
{
	static const char *const parts[] = { "a", "1", "::", ":", ".", "/",   "[",
					     "]", "*", "-",  ",", "@", "/udp" };
	struct secret_option secret;
	struct port_option port;
	size_t sound = 0;

	for (int count = 0; count < 50000; count++) {
		char text[64] = "", *end = text;
		struct rule rule;

		for (uint64_t left = random_below(9); left; left--)
			end = stpcpy(end, parts[random_below(ARRAY_LEN(parts))]);
		sound += rule_parse(text, &rule, &problem) == 0;
		options_parse_secret(text, &secret, &problem);
		options_parse_port(text, &port, &problem);
	}
	REQUIRE(sound > 1000 && sound < 25000);
}

static void require_list(const char *const *list, const char *expected)
{
	char text[256] = "";

	FOR_EACH_TEXT (item, list)
		snprintf(strchr(text, '\0'), 64, "%s ", *item);
	ck_assert_str_eq(text, expected);
}

TEST(an_update_replaces_what_is_allowed_and_adds_to_what_is_denied)
{
	static struct option_lists lists[3];
	struct vmm_config config = { 0 };

	SUCCEEDS(options_merge(&config,
			       &(struct vmm_config){ .allow = LIST("a.test"),
						     .deny = LIST("b.test"),
						     .secrets = LIST("K@c.test", "K2@d.test:1") },
			       lists, &problem));
	require_list(config.allow, "a.test c.test:443 d.test:1 ");
	SUCCEEDS(options_merge(&config,
			       &(struct vmm_config){ .allow = LIST("e.test"),
						     .deny = LIST("f.test"),
						     .secrets = LIST("K@g.test") },
			       lists + 1, &problem));
	require_list(config.allow, "e.test g.test:443 d.test:1 ");
	require_list(config.deny, "b.test f.test ");
	require_list(config.secrets, "K2@d.test:1 K@g.test ");
	SUCCEEDS(options_merge(&config,
			       &(struct vmm_config){ .allow = LIST("none"),
						     .deny = LIST("none", "h.test"),
						     .secrets = LIST("none") },
			       lists + 2, &problem));
	require_list(config.allow, "none ");
	require_list(config.deny, "h.test ");
	REQUIRE(!config.secrets);
}

static int update(struct vmm_config *config, struct vmm_config changes)
{
	static struct option_lists lists[8], *next = lists;

	return options_merge(config, &changes, next++, &problem);
}

TEST(the_rule_of_a_secret_stays_until_its_secret_goes_or_the_network_is_closed)
{
	struct vmm_config config = { .allow = LIST("a.test", "*.b.test:443", "c.test:1"),
				     .secrets = LIST("K@*.b.test", "K2@c.test:1") };

	SUCCEEDS(update(&config, (struct vmm_config){ .allow = LIST("d.test") }));
	require_list(config.allow, "d.test *.b.test:443 c.test:1 ");
	struct vmm_config other = config;
	SUCCEEDS(update(&other,
			(struct vmm_config){ .allow = LIST("e.test"), .secrets = LIST("none") }));
	require_list(other.allow, "e.test ");
	SUCCEEDS(update(&config, (struct vmm_config){ .allow = LIST("none") }));
	require_list(config.allow, "none ");
	SUCCEEDS(update(&config, (struct vmm_config){ .allow = LIST("e.test") }));
	require_list(config.allow, "e.test ");
}

TEST(a_rule_with_a_plus_is_added_to_the_others)
{
	struct vmm_config config = { .allow = LIST("none") };

	SUCCEEDS(update(&config, (struct vmm_config){ .allow = LIST("+a.test") }));
	SUCCEEDS(update(&config, (struct vmm_config){ .allow = LIST("+b.test", "+a.test") }));
	require_list(config.allow, "a.test b.test ");
	FAILS_WITH(update(&config, (struct vmm_config){ .allow = LIST("+c.test", "d.test") }),
		   "all in one way");
	FAILS_WITH(update(&config, (struct vmm_config){ .allow = LIST("c.test", "+d.test") }),
		   "all in one way");
}

TEST(a_sandbox_that_was_stored_on_a_network_named_host_can_still_be_changed)
{
	struct vmm_config config = { .allow = LIST("none"), .network = "host" };

	SUCCEEDS(update(&config, (struct vmm_config){ .allow = LIST("a.test") }));
	ck_assert_str_eq(config.network, "host");
	FAILS_WITH(update(&config, (struct vmm_config){ .network = "host" }), "cannot share");
	SUCCEEDS(update(&config, (struct vmm_config){ .network = "hosts" }));
	SUCCEEDS(update(&config, (struct vmm_config){ .network = "container" }));
}

static enum gateway_route route(const struct upstreams *proxies, const char *host, uint16_t port)
{
	struct address address;
	bool is_address = address_parse(host, &address);

	return upstream_route(proxies, &(struct destination){ is_address ? NULL : host,
							      is_address ? &address : NULL, false,
							      IPPROTO_TCP, port });
}

TEST(proxies_are_read_as_other_programs_read_them)
{
	struct upstreams proxies;

	SUCCEEDS(upstream_read(&proxies,
			       LIST("HTTP_PROXY=ignored", "http_proxy=HTTP://[::1]:3128/",
				    "https_proxy=", "ALL_PROXY=me%3A@Proxy.Test",
				    "no_proxy=a.test, *.b.test,.c.test:443,,1.0.0.0/8,<local>"),
			       &problem));
	ck_assert_str_eq(proxies.by_route[ROUTE_FORWARD].host, "::1");
	ck_assert_str_eq(proxies.by_route[ROUTE_TUNNEL].host, "proxy.test");
	ck_assert_str_eq(proxies.by_route[ROUTE_TUNNEL].login, "me::");
	REQUIRE(proxies.by_route[ROUTE_FORWARD].port == 3128 &&
		proxies.by_route[ROUTE_TUNNEL].port == 80);
	FOR_EACH_TEXT (host,
		       LIST("a.test", "x.a.test", "x.b.test", "c.test", "1.2.3.4", "10.0.0.1"))
		REQUIRE(route(&proxies, *host, 443) == ROUTE_DIRECT);
	REQUIRE(route(&proxies, "xa.test", 443) == ROUTE_TUNNEL &&
		route(&proxies, "2.0.0.1", 22) == ROUTE_TUNNEL);
	REQUIRE(route(&proxies, "c.test", 80) == ROUTE_FORWARD);
	SUCCEEDS(upstream_read(&proxies, LIST("all_proxy=socks5://a.test"), &problem));
	REQUIRE(route(&proxies, "b.test", 443) == ROUTE_DIRECT);
}

#define CERTIFICATE "-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----"
#define KEY "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n"

TEST(only_the_certificates_of_a_file_are_passed_on)
{
	static const char pem[] =
		"\xef\xbb\xbf" KEY CERTIFICATE "\r\n-----BEGIN CERTIFICATE-----\n" KEY CERTIFICATE;
	AUTO_FREE char *text = NULL;
	FILE *out = open_memstream(&text, &(size_t){ 0 });

	trust_copy(pem, strlen(pem), out);
	fclose(out);
	ck_assert_str_eq(text, CERTIFICATE "\n" CERTIFICATE "\n");
}

static const struct {
	const char *asked, *ceiling, *name, *address;
	uint16_t port;
	bool is_own;
	enum verdict_kind kind;
	const char *rule;
} under_ceilings[] = {
	{ "a.test:*", "*.test", "a.test", "1.2.3.4", 443, false, VERDICT_ALLOWED, "a.test:*" },
	{ "a.test:*", "*.test", "a.test", "1.2.3.4", 22, false, VERDICT_UNLISTED, "" },
	{ "a.test:*", "*.test", "b.test", "1.2.3.4", 443, false, VERDICT_UNLISTED, "" },
	{ "a.test:*", "none", "a.test", "1.2.3.4", 443, false, VERDICT_UNLISTED, "" },
	/* The name stays bound, whichever list has it. */
	{ "1.2.0.0/16", "a.test", "a.test", "1.2.3.4", 443, false, VERDICT_ALLOWED, "a.test" },
	{ "1.2.0.0/16", "a.test", NULL, "1.2.3.4", 443, false, VERDICT_UNLISTED, "" },
	{ "a.test", "public", "a.test", "1.2.3.4", 443, false, VERDICT_ALLOWED, "a.test" },
	/* Only the ceiling opens what is closed. */
	{ "10.0.0.0/8", "public", NULL, "10.1.2.3", 443, false, VERDICT_INTERNAL, "public" },
	{ "a.test", "public", "a.test", "1.2.3.4", 443, true, VERDICT_INTERNAL, "public" },
	{ "a.test", "10.0.0.0/8", "a.test", "10.1.2.3", 443, false, VERDICT_ALLOWED, "a.test" },
};

TEST_EACH(a_flow_needs_a_rule_of_the_ceiling_too, ARRAY_LEN(under_ceilings))
{
	const __typeof__(under_ceilings[0]) *row = &under_ceilings[round];
	struct address address = address_of(row->address);

	SUCCEEDS(parse(LIST(row->asked), NULL));
	SUCCEEDS(policy_parse_ceiling(LIST(row->ceiling), &policy, &problem));
	struct verdict verdict =
		policy_judge(&policy, &(struct destination){ row->name, &address, row->is_own,
							     IPPROTO_TCP, row->port });
	REQUIRE(verdict.kind == row->kind);
	REQUIRE(strcmp(verdict.rule ? verdict.rule->text : "", row->rule) == 0);
}
