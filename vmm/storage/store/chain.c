#include "chain.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "home.h"
#include "text.h"
#include "tree.h"

#define SUFFIX ".layer"

static bool is_layer(const char *file)
{
	return strcmp(file + strcspn(file, "./"), SUFFIX) == 0;
}

static bool parse_link(char *text, struct chain_link *link)
{
	const char *file = strsep(&text, ":"), *bytes = strsep(&text, ":");

	return text && is_layer(file) && text_append(link->file, sizeof(link->file), "%s", file) &&
	       text_to_number(bytes, UINT64_MAX, &link->bytes) &&
	       text_to_number(text, UINT64_MAX, &link->checksum);
}

int chain_parse(const char *text, struct chain *chain, struct error *err)
{
	char copy[CHAIN_TEXT_BYTES] = "", *rest;
	bool is_valid = text_append(copy, sizeof(copy), "%s", text ?: "");

	*chain = (struct chain){ 0 };
	for (char *word = strtok_r(copy, " ", &rest); word && is_valid;
	     word = strtok_r(NULL, " ", &rest))
		is_valid = chain->count < CHAIN_MAX - 1 &&
			   parse_link(word, &chain->links[chain->count++]);
	return is_valid ? 0 : fail(err, "the list of its layers is malformed");
}

const char *chain_format(const struct chain *chain, char text[CHAIN_TEXT_BYTES])
{
	text[0] = '\0';
	FOR_EACH_LINK (link, chain)
		text_append(text, CHAIN_TEXT_BYTES, "%s%s:%lu:%lu", text[0] ? " " : "", link->file,
			    link->bytes, link->checksum);
	return chain->count ? text : NULL;
}

void chain_name_file(char file[CHAIN_FILE_BYTES])
{
	home_new_id(file);
	text_append(file, CHAIN_FILE_BYTES, SUFFIX);
}

int chain_open(int directory, const struct chain_link *link, struct error *err)
{
	AUTO_CLOSE int fd = openat(directory, link->file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

	if (size < 0)
		return fail_errno(err, "cannot open the layer %s", link->file);
	if (link->bytes && (uint64_t)size != link->bytes)
		return fail(err, "the layer %s %s: it has %lu bytes, and should have %lu",
			    link->file, (uint64_t)size < link->bytes ? "is truncated" : "has grown",
			    size, link->bytes);
	return fd_take(&fd);
}

int chain_share(const char *text, int from, int to, struct error *err)
{
	struct chain chain;

	if (chain_parse(text, &chain, err) < 0)
		return -1;
	FOR_EACH_LINK (link, &chain)
		if (linkat(from, link->file, to, link->file, 0) < 0 && errno != EEXIST)
			return fail_errno(
				err, "cannot make a hard link to the layer %s in " HOME_IN_WORDS,
				link->file);
	return 0;
}

static bool is_named(const char *file, const char *const *texts)
{
	FOR_EACH_TEXT (text, texts)
		if (strstr(*text, file))
			return true;
	return false;
}

void chain_sweep(int directory, const char *const *texts)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(directory, ".");

	for (const char *file; listing && (file = tree_next(listing));)
		if (is_layer(file) && !is_named(file, texts))
			unlinkat(directory, file, 0);
}
