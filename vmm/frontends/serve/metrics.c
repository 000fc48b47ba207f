/* What sandboxes use, as the host sees it: for E2B's SDK, and for Prometheus. */
#include <poll.h>
#include <time.h>

#include "clock.h"
#include "reply.h"
#include "sandbox.h"
#include "text_stream.h"

#define MAX_SAMPLES 720
#define SAMPLE_MS 250

struct series {
	const struct sandbox *sandbox;
	uint64_t start_s, end_s;
	struct vmm_stats last;
	json_t *samples;
};

static void add_sample(struct series *series, uint64_t wall_ms, const struct vmm_stats *stats)
{
	const struct sandbox *sandbox = series->sandbox;
	/* The counters restart at each boot and wake. */
	bool continues =
		stats->uptime_ms > series->last.uptime_ms && stats->cpu_ms >= series->last.cpu_ms;
	uint64_t cpu_ms = stats->cpu_ms - (continues ? series->last.cpu_ms : 0);
	uint64_t period_ms = stats->uptime_ms - (continues ? series->last.uptime_ms : 0);
	uint64_t percent = 100 * cpu_ms / MAX(period_ms * sandbox->cpus, 1),
		 wall_s = wall_ms / MS_PER_S;
	char time[CLOCK_TEXT_BYTES];

	series->last = *stats;
	if (wall_s < series->start_s || wall_s > series->end_s)
		return;
	clock_format(wall_ms, time);
	if (json_array_size(series->samples) == MAX_SAMPLES)
		json_array_remove(series->samples, 0);
	json_array_append_new(series->samples,
			      json_pack("{ss so so so so so si so so}", "timestamp", time,
					"timestampUnix", json_count(wall_s), "cpuCount",
					json_count(sandbox->cpus), "cpuUsedPct",
					json_count(MIN(percent, 100)), "memUsed",
					json_count(MIN(stats->memory_bytes, sandbox->memory_bytes)),
					"memTotal", json_count(sandbox->memory_bytes), "memCache",
					0, "diskUsed", json_count(stats->disk_bytes), "diskTotal",
					json_count(sandbox->disk_bytes)));
}

static uint64_t count_of(const json_t *record, const char *name)
{
	return (uint64_t)json_integer_value(json_object_get(record, name));
}

static bool add_logged(void *series, const char *line)
{
	json_auto_t *record =
		strstr(line, "\"event\":\"usage\"") ? json_loads(line, 0, NULL) : NULL;
	const char *time = json_string_value(json_object_get(record, "time"));
	struct tm parts = { 0 };
	const char *rest = time ? strptime(time, "%Y-%m-%dT%H:%M:%S.", &parts) : NULL;

	if (rest)
		add_sample(series, (uint64_t)timegm(&parts) * MS_PER_S + strtoull(rest, NULL, 10),
			   &(struct vmm_stats){ .uptime_ms = count_of(record, "uptime_ms"),
						.cpu_ms = count_of(record, "cpu_ms"),
						.memory_bytes = count_of(record, "memory_bytes"),
						.disk_bytes = count_of(record, "disk_bytes") });
	return true;
}

/*
 * Past samples come from the audit log, and so survive a restart. The current one needs two
 * readings.
 */
int metrics_of_sandbox(struct call *call, struct error *err)
{
	json_auto_t *samples = json_array();
	struct series series = { &call->sandbox, .end_s = UINT64_MAX, .samples = samples };
	struct vmm_stats now = { .size = sizeof(now) };

	if (reply_read_count(call, "start", 0, INT64_MAX, &series.start_s, err) < 0 ||
	    reply_read_count(call, "end", 0, INT64_MAX, &series.end_s, err) < 0 ||
	    LIBVMM(err, vmm_logs, call->sandbox.name, 0, add_logged, &series) < 0)
		return -1;
	series.last.size = sizeof(series.last);
	if (!call->sandbox.is_paused && vmm_stats(call->sandbox.handle, &series.last, NULL) == 0 &&
	    poll(NULL, 0, SAMPLE_MS) == 0 && vmm_stats(call->sandbox.handle, &now, NULL) == 0)
		add_sample(&series, clock_wall_ms(), &now);
	return reply_json(call, HTTP_STATUS_OK, json_incref(samples), err);
}

#define FIGURE(name, type, member, unit, help)                                            \
	{                                                                                 \
		"vmm_sandbox_" name, type, help, offsetof(struct vmm_stats, member), unit \
	}

static const struct figure {
	const char *name, *type, *help;
	size_t offset;
	double unit;
} figures[] = {
	FIGURE("cpu_seconds_total", "counter", cpu_ms, 0.001, "Host CPU time"),
	FIGURE("memory_bytes", "gauge", memory_bytes, 1, "Host memory that it holds"),
	FIGURE("disk_bytes", "gauge", disk_bytes, 1, "Host disk that its changes take"),
	FIGURE("disk_read_bytes_total", "counter", disk_read_bytes, 1, "Read from its disks"),
	FIGURE("disk_written_bytes_total", "counter", disk_written_bytes, 1, "Written to them"),
	FIGURE("network_received_bytes_total", "counter", net_received_bytes, 1, "To the guest"),
	FIGURE("network_sent_bytes_total", "counter", net_sent_bytes, 1, "From the guest"),
	FIGURE("commands", "gauge", tasks, 1, "Commands that run"),
};

struct totals {
	uint64_t states[VMM_STATE_SLEEPING + 1];
	json_t *figures; /* by the sandboxes' names */
};

static void count(void *context, const struct vmm_info *info)
{
	struct totals *totals = context;
	struct vmm_stats stats = { .size = sizeof(stats) };
	AUTO_CLOSE_SANDBOX struct sandbox sandbox = { 0 };
	struct error ignored;

	if (info->state < ARRAY_LEN(totals->states))
		totals->states[info->state]++;
	if (info->state != VMM_STATE_RUNNING || sandbox_open(&sandbox, info->name, &ignored) < 0 ||
	    vmm_stats(sandbox.handle, &stats, NULL) < 0)
		return;
	json_t *values = json_array();
	FOR_EACH (figure, figures)
		json_array_append_new(
			values, json_count(*(uint64_t *)(void *)((char *)&stats + figure->offset)));
	json_object_set_new(totals->figures, info->name, values);
}

static void write_help(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name, type);
}

static void write_totals(FILE *out, const struct totals *totals)
{
	const char *name;
	json_t *values;

	write_help(out, "vmm_sandboxes", "gauge", "Sandboxes in each state");
	for (unsigned state = 0; state < ARRAY_LEN(totals->states); state++)
		fprintf(out, "vmm_sandboxes{state=\"%s\"} %lu\n", vmm_state_name(state),
			totals->states[state]);
	FOR_EACH (figure, figures) {
		write_help(out, figure->name, figure->type, figure->help);
		json_object_foreach (totals->figures, name, values)
			fprintf(out, "%s{sandbox=\"%s\"} %.15g\n", figure->name, name,
				figure->unit * json_number_value(json_array_get(
						       values, (size_t)(figure - figures))));
	}
}

static void write_server(FILE *out, struct server *server)
{
	write_help(out, "vmm_serve_connections", "gauge", "Clients that are connected");
	fprintf(out, "vmm_serve_connections %u\n", atomic_load(&server->connections));
	write_help(out, "vmm_serve_requests_total", "counter", "Requests by their status");
	for (int status = 0; status < SERVER_STATUSES; status++)
		if (server->responses[status])
			fprintf(out, "vmm_serve_requests_total{code=\"%d\"} %lu\n", status,
				atomic_load(&server->responses[status]));
}

int metrics_for_prometheus(struct call *call, struct error *err)
{
	json_auto_t *found = json_object();
	struct totals totals = { .figures = found };
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *out = text_stream_open(&text, &size);

	if (LIBVMM(err, vmm_list, NULL, count, &totals) < 0)
		return -1;
	if (out) {
		write_totals(out, &totals);
		write_server(out, call->server);
	}
	if (!out || ferror(out))
		return fail(err, "out of memory");
	http_begin(call->http, HTTP_STATUS_OK, REPLY_DATA_HEADERS("text/plain; version=0.0.4"),
		   size);
	http_write(call->http, text, size);
	return http_end(call->http, err);
}
