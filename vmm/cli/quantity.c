#include "quantity.h"

#include <ctype.h>
#include <string.h>

#include "clock.h"
#include "text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_DIGITS 19
#define TIB (KIB * GIB)

/* A table ends with an entry that has no name. */
struct unit {
	const char *name;
	uint64_t worth;
};

static const struct unit sizes[] = {
	{ "b", 1 },	{ "k", KIB },  { "kb", KIB },  { "ki", KIB }, { "kib", KIB }, { "m", MIB },
	{ "mb", MIB },	{ "mi", MIB }, { "mib", MIB }, { "g", GIB },  { "gb", GIB },  { "gi", GIB },
	{ "gib", GIB }, { "t", TIB },  { "tb", TIB },  { "ti", TIB }, { "tib", TIB }, { 0 },
};

static const struct unit durations[] = {
	{ "ms", 1 },	  { "s", 1000 },     { "m", 60000 }, { "min", 60000 },
	{ "h", 3600000 }, { "d", 86400000 }, { 0 },
};

static uint64_t read_unit(const char **text, const struct unit *units, uint64_t bare_unit)
{
	const char *name = *text + strspn(*text, " ");
	size_t size = strspn(name, LETTERS);

	*text = name + size;
	for (const struct unit *unit = units; unit->name; unit++)
		if (strlen(unit->name) == size && strncasecmp(unit->name, name, size) == 0)
			return unit->worth;
	return size || *name ? 0 : bare_unit;
}

/* Reads a decimal number and its unit, and adds what they are worth to *TOTAL. */
static bool read_term(const char **text, const struct unit *units, uint64_t bare_unit,
		      uint64_t *total)
{
	unsigned __int128 number = 0, scale = 1;
	bool in_fraction = false;
	int digits = 0;

	for (; isdigit((unsigned char)**text) || (**text == '.' && !in_fraction); ++*text) {
		if (**text == '.') {
			in_fraction = true;
			continue;
		}
		number = number * 10 + (unsigned)(**text - '0');
		scale *= in_fraction ? 10 : 1;
		if (++digits > MAX_DIGITS)
			return false;
	}
	uint64_t unit = read_unit(text, units, bare_unit);
	return digits && unit &&
	       !__builtin_add_overflow(*total, (number * unit + scale - 1) / scale, total);
}

bool quantity_parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes)
{
	*bytes = 0;
	return read_term(&text, sizes, bare_unit, bytes) && !*text;
}

bool quantity_parse_duration(const char *text, uint64_t *milliseconds)
{
	*milliseconds = 0;
	/* Only a number that stands alone may be bare: in 1h30, 30 could be anything. */
	for (uint64_t bare_unit = 1000; read_term(&text, durations, bare_unit, milliseconds);
	     bare_unit = 0)
		if (!*text)
			return true;
	return false;
}

bool quantity_parse_rate(const char *text, uint64_t *bytes_per_s)
{
	AUTO_FREE char *size = strdup(text);

	if (!size)
		return false;
	text_cut_suffix(size, "/s");
	return quantity_parse_size(size, 1, bytes_per_s);
}

bool quantity_parse_cpus(const char *text, uint64_t *percent)
{
	static const struct unit none[] = { { 0 } };
	AUTO_FREE char *number = strdup(text);
	const char *rest = number;

	*percent = 0;
	return number && read_term(&rest, none, text_cut_suffix(number, "%") ? 1 : 100, percent) &&
	       !*rest;
}

struct quantity quantity_format_size(uint64_t bytes)
{
	const char *unit = "BKMGTPE";
	double size = (double)bytes;
	struct quantity out;

	for (; size >= KIB; unit++)
		size /= KIB;
	snprintf(out.text, sizeof(out.text), "%.*f%c", size < 10 && *unit != 'B', size, *unit);
	return out;
}

struct quantity quantity_format_duration(uint64_t milliseconds)
{
	static const struct {
		char name;
		uint64_t seconds;
	} units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
	uint64_t left = milliseconds / MS_PER_S;
	struct quantity out = { "" };
	unsigned shown = 0;

	FOR_EACH (unit, units) {
		if (shown < 2 && (shown || left >= unit->seconds || unit->seconds == 1)) {
			text_append(out.text, sizeof(out.text), "%lu%c", left / unit->seconds,
				    unit->name);
			shown++;
		}
		left %= unit->seconds;
	}
	return out;
}

struct quantity quantity_format_number(uint64_t number)
{
	struct quantity out;

	snprintf(out.text, sizeof(out.text), "%lu", number);
	return out;
}
