/* What a guest's output may do on the caller's terminal. */
#include "test.h"

#include <regex.h>

#include "terminal_filter.h"

#define MOST_BYTES 2048

static const char *filtered(const char *text, bool has_keyboard, size_t most_at_once)
{
	static uint8_t out[MOST_BYTES + TERMINAL_SEQUENCE_BYTES];
	struct terminal_filter filter = { .has_keyboard = has_keyboard };
	size_t used = 0;

	for (size_t size, left = strlen(text); left; text += size, left -= size) {
		size = 1 + random_below(MIN(left, most_at_once));
		used += terminal_filter_apply(&filter, (const uint8_t *)text, size, out + used);
	}
	out[used] = '\0';
	return (const char *)out;
}

/* clang-format off */
static const char *const drawings[] = {
	"plain\r\n\ttext\b\a", "caf\xc3\xa9 \xe2\x9d\xa4 \xf0\x9f\x98\x80 \xc3\x9d",
	"\033[1;38;5;208mbold\033[m", "\033[4:3m\033[38:2::1:2:3m", "\033[2J\033[H\033[10;20H\033[K",
	"\033[?1049h\033[?25l\033[?2026h", "\033(0lqk\033(B", "\0337\033M\0338\033=\033c",
};

static const struct {
	const char *text, *shown;
} attacks[] = {
	{ "a\033]52;c;cm0gLXJmIH4K\ab", "ab" },			/* sets the clipboard */
	{ "a\033]52;c;?\033\\b", "ab" },			/* reads it */
	{ "a\033]1337;File=name=eA==:eA==\ab", "ab" },		/* downloads a file */
	{ "a\033_Gt=t;L3RtcC94\033\\b", "ab" },			/* reads and deletes one */
	{ "\033]8;;file:///bin/x\033\\text\033]8;;\033\\", "text" },
	{ "a\033]2;reboot\a\033[21tb", "ab" },			/* types the title */
	{ "a\033P$qreboot\033\\b", "ab" },			/* types the question */
	{ "a\033Ptmux;\033\033]52;c;eA==\a\033\\b", "ab" },
	{ "a\033[1;1;1;1;1;1*yb", "ab" },			/* reads the screen */
	{ "a\033[5ib\033[8;1;1tc\005d\033Ze", "abcde" },	/* prints, resizes, identifies */
	{ "\033%@a\033 Gb", "ab" },				/* chooses 8-bit controls */
	{ "\xc2\x9d" "52;c;eA==\xc2\x9c", "52;c;eA==" },
	{ "\x9d" "a\xe0\x82\x9d" "b\xe2\x9d" "c", "?a???b??c" },
	{ "\033\177]52;c;eA==", "]52;c;eA==" },
	{ "**\030B00", "**B00" },				/* starts ZMODEM */
	{ "a\033]never ended\nb", "a\nb" },
	{ "a\033", "a" },
};

static const char *const questions[] = {
	"\033[c", "\033[6n", "\033[>q", "\033[?u", "\033[?2026$p", "\033[?4m", "\033[?1003h",
	"\033[?25;1004h",
};
/* clang-format on */

TEST_EACH(text_colour_and_movement_pass_however_they_are_split, ARRAY_LEN(drawings))
{
	for (size_t most = 1; most < 20; most++)
		ck_assert_str_eq(filtered(drawings[round], false, most), drawings[round]);
}

TEST_EACH(what_acts_beyond_the_screen_is_removed, ARRAY_LEN(attacks))
{
	for (size_t most = 1; most < 20; most++)
		ck_assert_str_eq(filtered(attacks[round].text, most % 2, most),
				 attacks[round].shown);
}

TEST_EACH(what_makes_the_terminal_type_passes_only_if_the_guest_will_read_that,
	  ARRAY_LEN(questions))
{
	ck_assert_str_eq(filtered(questions[round], true, 3), questions[round]);
	ck_assert_str_eq(filtered(questions[round], false, 3), "");
}

TEST(a_sequence_that_is_too_long_loses_its_introducer)
{
	char text[MOST_BYTES] = "\033[";

	memset(text + 2, '1', 1000);
	text[1002] = 'm';
	ck_assert_str_eq(filtered(text, true, 100), text + TERMINAL_SEQUENCE_BYTES);
}

/* The pattern is written apart from the filter: an escape that is not whole, or that is unsafe. */
TEST_EACH(removing_sequences_never_joins_the_rest_into_an_unsafe_one, 20)
{
	static const char alphabet[] =
		"\033\033\033\033[[]P_\\(%5;?$ mtiyh\a\n\030\177\xc2\x9d\x9b";
	char text[MOST_BYTES] = "";
	regex_t unsafe;

	REQUIRE(regcomp(&unsafe, "\033($|[^[(]|\\[[ -?]*($|[^ -?mhP]))|\xc2[\x9b\x9d]",
			REG_EXTENDED | REG_NOSUB) == 0);
	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = alphabet[random_below(sizeof(alphabet) - 1)];
	REQUIRE(regexec(&unsafe, text, 0, NULL, 0) == 0);
	REQUIRE(regexec(&unsafe, filtered(text, true, 9), 0, NULL, 0) == REG_NOMATCH);
	regfree(&unsafe);
}
