/* vmm image import, pull, build, ls, inspect and rm. */
#include "clock.h"
#include "listing.h"

#define SHORT_DIGEST_DIGITS 12

static void print_line(void *context, const char *line)
{
	(void)context;
	say_done();
	puts(line);
	fflush(stdout);
}

static const struct vmm_image_options *options_of(struct invocation *invocation)
{
	struct vmm_image_options *options = &invocation->image;

	options->size = sizeof(*options);
	options->jail = invocation->config.jail;
	options->warn = say_warning;
	options->progress = say_progress;
	options->output = invocation->quiet ? NULL : print_line;
	options->machine = &invocation->config;
	return options;
}

int command_image_import(struct invocation *invocation)
{
	char **words = invocation->operands;
	struct vmm_error error;

	return say_result(vmm_image_import(words[0], words[1], options_of(invocation), &error),
			  &error);
}

int command_image_pull(struct invocation *invocation)
{
	struct vmm_error error;

	return say_result(vmm_image_pull(invocation->operands[0], options_of(invocation), &error),
			  &error);
}

int command_image_build(struct invocation *invocation)
{
	char **words = invocation->operands;
	struct vmm_error error;

	return say_result(vmm_image_build(words[0], words[1], options_of(invocation), &error),
			  &error);
}

static json_t *describe(const struct vmm_image_info *image)
{
	json_t *object = json_object();

	JSON_TEXT(image, name);
	JSON_TEXT(image, digest);
	json_object_set_new(object, "created_at", listing_json_time(image->created_at_ms));
	JSON_COUNT(image, size_bytes);
	JSON_COUNT(image, used_bytes);
	JSON_TEXT(image, source);
	JSON_TEXT(image, manifest_digest);
	JSON_TEXT(image, definition);
	JSON_TEXT(image, base);
	JSON_TEXT(image, base_digest);
	JSON_TEXTS(image, entrypoint);
	JSON_TEXTS(image, arguments);
	JSON_TEXTS(image, environment);
	JSON_TEXT(image, directory);
	JSON_TEXT(image, user);
	JSON_TEXT(image, kernel);
	JSON_FLAG(image, init);
	JSON_TEXTS(image, sandboxes);
	JSON_TEXT(image, problem);
	return object;
}

static void list_image(void *context, const struct vmm_image_info *image)
{
	struct listing *listing = context;
	uint64_t now_ms = clock_wall_ms();
	char users[KIB] = "", digest[SHORT_DIGEST_DIGITS + 1] = "";

	if (image->problem)
		say("warning: the image %s cannot be read: %s", image->name, image->problem);
	if (listing->json) {
		listing_add_object(listing, describe(image));
		return;
	}
	FOR_EACH_TEXT (name, image->sandboxes)
		text_append(users, sizeof(users), "%s%s", users[0] ? "," : "", *name);
	text_append(digest, sizeof(digest), "%s",
		    text_after(image->digest ?: "", "sha256:") ?: "-");
	struct quantity used = quantity_format_size(image->used_bytes);
	struct quantity age = quantity_format_duration(now_ms - MIN(now_ms, image->created_at_ms));
	listing_add_row(listing, (const char *[]){ image->name, digest, used.text,
						   image->problem ? "-" : age.text, users, NULL });
}

int command_image_ls(struct invocation *invocation)
{
	struct listing listing = listing_begin(
		invocation, (const char *[]){ "NAME", "DIGEST", "SIZE", "AGE", "SANDBOXES", NULL });
	struct vmm_error error;

	return listing_end(&listing, vmm_image_list(NULL, list_image, &listing, &error), &error);
}

static void print_image(void *context, const struct vmm_image_info *image)
{
	(void)context;
	listing_print_json(describe(image));
}

int command_image_inspect(struct invocation *invocation)
{
	struct vmm_error error;

	return say_result(vmm_image_list(invocation->operands[0], print_image, NULL, &error),
			  &error);
}

int command_image_rm(struct invocation *invocation)
{
	return cli_remove_each(invocation, vmm_image_remove);
}
