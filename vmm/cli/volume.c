/* vmm volume create, ls and rm. */
#include "listing.h"

int command_volume_create(struct invocation *invocation)
{
	struct vmm_error error;

	say_busy("formatting");
	return say_result(
		vmm_volume_create(invocation->operands[0], invocation->size_bytes, &error), &error);
}

static void list_volume(void *context, const struct vmm_volume_info *volume)
{
	struct listing *listing = context;
	char users[KIB] = "";

	if (listing->json) {
		listing_add_object(listing, json_pack("{ss so so so}", "name", volume->name,
						      "size_bytes", json_count(volume->size_bytes),
						      "used_bytes", json_count(volume->used_bytes),
						      "sandboxes", json_texts(volume->sandboxes)));
		return;
	}
	FOR_EACH_TEXT (name, volume->sandboxes)
		text_append(users, sizeof(users), "%s%s", users[0] ? "," : "", *name);
	struct quantity size = quantity_format_size(volume->size_bytes),
			used = quantity_format_size(volume->used_bytes);
	listing_add_row(listing,
			(const char *[]){ volume->name, size.text, used.text, users, NULL });
}

int command_volume_ls(struct invocation *invocation)
{
	struct listing listing = listing_begin(
		invocation, (const char *[]){ "NAME", "SIZE", "USED", "SANDBOXES", NULL });
	struct vmm_error error;

	return listing_end(&listing, vmm_volume_list(list_volume, &listing, &error), &error);
}

int command_volume_rm(struct invocation *invocation)
{
	return cli_remove_each(invocation, vmm_volume_remove);
}
