#include "reference.h"

#include <string.h>

#include "text.h"
#include "vmm.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define WORD ALPHANUMERIC "_.-"

static bool consists_of(const char *text, const char *characters)
{
	return text[0] && !text[strspn(text, characters)];
}

/* Moves what follows the first MARK to PART. Returns false if that is not made of CHARACTERS. */
static bool take_suffix(char *text, char mark, char *part, const char *characters)
{
	char *found = strchr(text, mark);

	if (!found)
		return true;
	*found = '\0';
	snprintf(part, REFERENCE_MAX + 1, "%s", found + 1);
	return consists_of(part, characters);
}

static bool is_repository(const char *text)
{
	for (const char *part = text;; part++) {
		if (!strspn(part, ALPHANUMERIC))
			return false;
		part += strspn(part, WORD);
		if (*part != '/')
			return !*part && !strstr(text, "..");
	}
}

/* As for Docker, the first part is a registry if it looks like a host. */
static bool split(char *text, struct reference *reference)
{
	size_t size = strcspn(text, "/@");

	if (text[size] == '/' && (strcspn(text, ".:") < size || text_after(text, "localhost/"))) {
		memcpy(reference->registry, text, size);
		text += size + 1;
		if (!consists_of(reference->registry, WORD ":[]") ||
		    !strchr(ALPHANUMERIC "[", reference->registry[0]))
			return false;
	}
	if (!take_suffix(text, '@', reference->digest, ALPHANUMERIC ":") ||
	    !take_suffix(text, ':', reference->tag, WORD) || reference->tag[0] == '.')
		return false;
	if (!strcmp(reference->registry, REFERENCE_HUB) ||
	    !strcmp(reference->registry, "index." REFERENCE_HUB))
		reference->registry[0] = '\0';
	const char *official = reference->registry[0] ? NULL : text_after(text, "library/");
	snprintf(reference->repository, sizeof(reference->repository), "%s",
		 official && !strchr(official, '/') ? official : text);
	return is_repository(text);
}

int reference_parse(const char *text, struct reference *reference, struct error *err)
{
	char copy[REFERENCE_MAX + 1] = "";

	*reference = (struct reference){ 0 };
	if (!text_append(copy, sizeof(copy), "%s", text ?: ""))
		return fail_as(err, VMM_ERROR_INVALID,
			       "the image's name is too long; the limit is %d characters",
			       REFERENCE_MAX);
	if (!split(copy, reference))
		return fail_as(err, VMM_ERROR_INVALID,
			       "'%s' cannot be an image's name, which is [REGISTRY/]NAME[:TAG] in "
			       "letters, digits, '_', '.' and '-'%s",
			       text ?: "",
			       text && text[0] && strchr("./~", text[0])
				       ? "; for a file, see `vmm image import` and `--rootfs`"
				       : "");
	const char *tag = strcmp(reference->tag, "latest") == 0 ? "" : reference->tag;
	text_append(reference->shortest, sizeof(reference->shortest), "%s%s%s%s%s%s%s",
		    reference->registry, reference->registry[0] ? "/" : "", reference->repository,
		    tag[0] ? ":" : "", tag, reference->digest[0] ? "@" : "", reference->digest);
	return 0;
}

bool reference_is_same(const char *one, const char *other)
{
	struct reference a, b;
	struct error ignored;

	if (reference_parse(one, &a, &ignored) < 0 || reference_parse(other, &b, &ignored) < 0)
		return strcmp(one, other) == 0;
	return strcmp(a.shortest, b.shortest) == 0;
}
