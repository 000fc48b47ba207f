/* vmm ls, inspect and stats. */
#include "clock.h"
#include "flags.h"
#include "listing.h"
#include "option_json.h"

static json_t *describe_labels(const char *const *labels)
{
	json_t *object = json_object();

	FOR_EACH_TEXT (label, labels) {
		size_t key_size = strcspn(*label, "=");
		AUTO_FREE char *bytes = strndup(*label, key_size);
		json_auto_t *key = json_text(bytes);

		json_object_set_new(object, json_string_value(key),
				    json_text(*label + key_size + ((*label)[key_size] == '=')));
	}
	return object;
}

static json_t *describe_pid(uint64_t pid)
{
	return pid ? json_count(pid) : json_null();
}

static json_t *describe_option(const struct option_spec *option, const union option_value *value)
{
	if (option->type == OPTION_JAIL)
		return json_string(value->number ? "strict" : "best");
	return option->type == OPTION_FLAG ? json_boolean(value->number)
					   : option_to_json(option, value);
}

static json_t *describe_config(const struct vmm_info *info)
{
	const struct invocation values = { .config = *info->config, .command = *info->defaults };
	json_t *object = json_object();

	FOR_EACH_OPTION_IN (option, options) {
		const union option_value *value = option_value(option, &values);

		/* An option that has no flag is shown only if it is set. */
		if (option->is_stored && (option->name[0] || value->number))
			json_object_set_new(object, option->member, describe_option(option, value));
	}
	return object;
}

static void add_values(json_t *config, const struct vmm_info *info)
{
	json_object_set_new(config, "environment", json_texts(info->environment_with_values));
	json_object_set_new(config, "cloud_init_text", json_text(info->cloud_init_text));
}

static json_t *describe(const struct vmm_info *info, bool show_env)
{
	json_t *object = json_object();

	JSON_TEXT(info, name);
	JSON_TEXT(info, id);
	json_object_set_new(object, "state", json_string(vmm_state_name(info->state)));
	JSON_TEXT(info, reason);
	JSON_FLAG(info, lasting);
	json_object_set_new(object, "labels", describe_labels(info->config->labels));
	json_object_set_new(object, "created_at", listing_json_time(info->created_at_ms));
	json_object_set_new(object, "started_at", listing_json_time(info->started_at_ms));
	json_object_set_new(object, "expires_at", listing_json_time(info->expires_at_ms));
	JSON_TEXT(info, image_digest);
	json_object_set_new(object, "supervisor_pid", describe_pid(info->supervisor_pid));
	json_object_set_new(object, "monitor_pid", describe_pid(info->monitor_pid));
	json_object_set_new(object, "config", describe_config(info));
	if (show_env)
		add_values(json_object_get(object, "config"), info);
	return object;
}

static void list_sandbox(void *context, const struct vmm_info *info)
{
	struct listing *listing = context;
	uint64_t now_ms = clock_wall_ms();
	char labels[KIB] = "";

	if (listing->json) {
		listing_add_object(listing, describe(info, listing->show_env));
		return;
	}
	FOR_EACH_TEXT (label, info->config->labels)
		text_append(labels, sizeof(labels), "%s%s", labels[0] ? "," : "", *label);
	struct quantity cpus = quantity_format_number(info->config->cpus);
	struct quantity memory = quantity_format_size(info->config->memory_bytes);
	struct quantity age =
		quantity_format_duration(now_ms - MIN(now_ms, info->created_at_ms ?: now_ms));
	struct quantity ttl =
		quantity_format_duration(info->expires_at_ms - MIN(now_ms, info->expires_at_ms));
	listing_add_row(listing,
			(const char *[]){ info->name, vmm_state_name(info->state), cpus.text,
					  memory.text, age.text,
					  info->expires_at_ms ? ttl.text : "-", labels, NULL });
}

int command_ls(struct invocation *invocation)
{
	struct listing listing =
		listing_begin(invocation, (const char *[]){ "NAME", "STATE", "CPUS", "MEMORY",
							    "AGE", "TTL", "LABELS", NULL });
	struct vmm_error error;

	return listing_end(&listing,
			   vmm_list(invocation->config.labels, list_sandbox, &listing, &error),
			   &error);
}

static void print_sandbox(void *context, const struct vmm_info *info)
{
	const struct invocation *invocation = context;

	listing_print_json(describe(info, invocation->show_env));
}

int command_inspect(struct invocation *invocation)
{
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	struct vmm_error error;

	return sandbox ? say_result(vmm_inspect(sandbox, print_sandbox, invocation, &error), &error)
		       : STATUS_FAILED;
}

static json_t *describe_stats(const struct vmm_stats *stats)
{
	json_t *object = json_object();

	JSON_COUNT(stats, uptime_ms);
	JSON_COUNT(stats, cpu_ms);
	JSON_COUNT(stats, memory_bytes);
	JSON_COUNT(stats, disk_bytes);
	JSON_COUNT(stats, disk_read_bytes);
	JSON_COUNT(stats, disk_written_bytes);
	JSON_COUNT(stats, net_received_bytes);
	JSON_COUNT(stats, net_sent_bytes);
	JSON_COUNT(stats, tasks);
	JSON_COUNT(stats, oom_kills);
	JSON_COUNT(stats, refused_forks);
	return object;
}

static void print_stats(const struct vmm_stats *stats)
{
	printf("up        %s\n", quantity_format_duration(stats->uptime_ms).text);
	printf("CPU time  %.2fs\n", (double)stats->cpu_ms / MS_PER_S);
	printf("memory    %s on the host\n", quantity_format_size(stats->memory_bytes).text);
	printf("disk      %s on the host, %s read, %s written\n",
	       quantity_format_size(stats->disk_bytes).text,
	       quantity_format_size(stats->disk_read_bytes).text,
	       quantity_format_size(stats->disk_written_bytes).text);
	printf("network   %s received, %s sent\n",
	       quantity_format_size(stats->net_received_bytes).text,
	       quantity_format_size(stats->net_sent_bytes).text);
	printf("commands  %lu\n", stats->tasks);
	printf("limits    %lu killed for memory, %lu forks refused\n", stats->oom_kills,
	       stats->refused_forks);
}

int command_stats(struct invocation *invocation)
{
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	struct vmm_stats stats = { .size = sizeof(stats) };
	struct vmm_error error;

	if (!sandbox)
		return STATUS_FAILED;
	if (vmm_stats(sandbox, &stats, &error) < 0)
		return say("%s", error.message);
	if (invocation->json)
		listing_print_json(describe_stats(&stats));
	else
		print_stats(&stats);
	return EXIT_SUCCESS;
}
