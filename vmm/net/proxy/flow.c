#include "flow.h"

#include <string.h>
#include <sys/eventfd.h>

#include "clock.h"
#include "fd.h"
#include "jail_child.h"
#include "sniff.h"
#include "text.h"

#define LINGER_MS 5000
#define MAX_PROXY_ANSWER_BYTES (16 * KIB)

static enum flow_stage first_stage(const struct flow *flow)
{
	return flow->spec.check || flow->spec.route == ROUTE_FORWARD ? STAGE_SNIFF : STAGE_COPY;
}

void flow_open(struct flow *flow, const struct flow_spec *spec, const int fds[3])
{
	bool has_datagrams = spec->protocol == IPPROTO_UDP;
	struct buffer *sending = &flow->server.sending;

	*flow = (struct flow){ .spec = *spec,
			       .guest = { .socket = fds[0],
					  .has_datagrams = has_datagrams,
					  .is_guest = true,
					  .is_local = true },
			       .server = { .socket = fds[1],
					   .has_datagrams = has_datagrams,
					   .is_local = spec->is_peer },
			       .reset_flag = fds[2],
			       .deadline_ns = CLOCK_NEVER };
	withheld_open(&flow->withheld, &flow->spec);
	flow->stage = spec->route == ROUTE_TUNNEL ? STAGE_TUNNEL : first_stage(flow);
	if (flow->stage != STAGE_TUNNEL)
		return;
	buffer_print(sending, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", spec->host, spec->port,
		     spec->host, spec->port);
	spec_write_login(spec, sending);
	buffer_print(sending, "\r\n");
}

static void report(struct flow *flow, enum gateway_end how, const char *why)
{
	struct proxy_event event = { PROXY_ENDED, flow->spec.id,
				     .ended = { .how = how,
						.used_secrets = flow->http.used_secrets,
						.sent_bytes = flow->guest.received_bytes,
						.received_bytes = flow->guest.sent_bytes +
								  flow->guest.sending.size } };

	text_append(event.ended.reason, sizeof(event.ended.reason), "%s", why ?: "");
	if (flow->stage < STAGE_LINGER)
		jail_write(&event, sizeof(event));
	end_close(&flow->server);
	http_close(&flow->http);
	withheld_close(&flow->withheld);
	buffer_free(&flow->ahead);
}

static void finish(struct flow *flow, enum gateway_end how, const char *why)
{
	buffer_free(&flow->guest.sending);
	report(flow, how, why);
	end_close(&flow->guest);
	fd_close(&flow->reset_flag);
	flow->stage = STAGE_OVER;
}

void flow_close(struct flow *flow)
{
	finish(flow, END_CLOSED, NULL);
}

void flow_reset(struct flow *flow, enum gateway_end how, const char *why)
{
	eventfd_write(flow->reset_flag, 1);
	end_prepare_reset(&flow->server);
	finish(flow, how, why);
}

/*
 * Ends the flow, but keeps the guest's socket open for a while. Closing it now would send a reset,
 * which might overtake data that the guest has not read yet.
 */
static void linger(struct flow *flow, enum gateway_end how, const char *why)
{
	struct error ignored;

	end_pump_tls(&flow->guest, &ignored);
	end_finish(&flow->guest, false);
	tls_free(&flow->guest.tls);
	flow->guest.has_ended = flow->guest.has_read_eof;
	if (how != END_CLOSED)
		end_prepare_reset(&flow->server);
	report(flow, how, why);
	flow->stage = STAGE_LINGER;
}

static void alert(struct flow *flow, uint8_t description, const struct error *why)
{
	const uint8_t record[] = { SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, description };

	buffer_push(&flow->guest.sending, record, sizeof(record));
	linger(flow, END_REFUSED, why->text);
}

/* Reads the upstream proxy's response to CONNECT. It is short, so each call starts over. */
static void pump_tunnel(struct flow *flow)
{
	struct buffer *answer = &flow->server.received;
	struct iovec rest = { answer->data, answer->size }, body;
	struct http1_reader reader = { 0 };
	char head[MAX_PROXY_ANSWER_BYTES];
	struct error why;

	http1_expect(&reader, HTTP_RESPONSE, head, sizeof(head));
	int event = http1_read(&reader, &rest, &body, &why);
	unsigned status = reader.parser.status_code;
	if (event == HTTP1_HEAD && status / 100 == 2) {
		buffer_drop(answer, answer->size - rest.iov_len);
		flow->stage = first_stage(flow);
	} else if (event == HTTP1_HEAD) {
		/* Its own reason phrase might repeat our login. */
		error_set(&why, 0, "the upstream proxy answered %u %s", status,
			  http1_reason(status));
		flow_reset(flow, END_FAILED, why.text);
	} else if (event < 0 || flow->server.has_ended) {
		flow_reset(flow, END_FAILED, "the upstream proxy gave no answer in HTTP");
	}
}

static void begin_http(struct flow *flow, uint64_t secrets)
{
	http_open(&flow->http, &flow->spec, secrets, &flow->withheld, end_output(&flow->server),
		  end_output(&flow->guest));
	flow->stage = STAGE_HTTP;
}

static void begin_tls(struct flow *flow, const struct sniff *hello)
{
	/* On a port where any protocol may pass, a hello with no server name may pass too. */
	bool is_checked = hello->name_size || spec_needs_name(&flow->spec);
	struct error err;

	if (is_checked && spec_check_name(&flow->spec, "TLS server name", hello->name,
					  hello->name_size, &err) < 0)
		alert(flow, SSL_AD_ACCESS_DENIED, &err);
	else if (flow->spec.secrets && tls_connect(&flow->server.tls, flow->spec.host, &err) < 0)
		flow_reset(flow, END_FAILED, err.text);
	else
		flow->stage = flow->spec.secrets ? STAGE_HANDSHAKE : STAGE_COPY;
}

/*
 * Forwards an unfinished first line, since some protocols wait for a reply to less than a line.
 * That is safe: no server can find a Host in so little.
 */
static void send_ahead(struct flow *flow)
{
	const struct buffer *start = &flow->guest.received;
	size_t sent = flow->ahead.size;

	buffer_push(&flow->server.sending, start->data + sent, start->size - sent);
	buffer_push(&flow->ahead, start->data + sent, start->size - sent);
}

static void pump_sniff(struct flow *flow)
{
	struct buffer *start = &flow->guest.received;
	struct sniff found = sniff(start->data, start->size);
	bool needs_name = spec_needs_name(&flow->spec);

	buffer_move(&flow->guest.sending, &flow->server.received);
	if (found.kind <= SNIFF_PART_OF_LINE && !flow->guest.has_ended) {
		if (found.kind == SNIFF_PART_OF_LINE && !needs_name)
			send_ahead(flow);
	} else if (found.kind == SNIFF_HTTP) {
		begin_http(flow, 0);
	} else if (found.kind == SNIFF_TLS && flow->spec.route != ROUTE_FORWARD) {
		begin_tls(flow, &found);
	} else if (found.kind == SNIFF_BAD_TLS ||
		   (found.kind == SNIFF_PART_OF_TLS && start->size)) {
		flow_reset(flow, END_REFUSED, "its TLS was malformed");
	} else if (found.kind == SNIFF_ENDLESS_LINE || (needs_name && start->size)) {
		flow_reset(flow, END_REFUSED, "it spoke neither TLS nor HTTP, and so gave no name");
	} else {
		buffer_drop(start, flow->ahead.size);
		flow->stage = STAGE_COPY;
	}
}

/* The guest's handshake starts only after the server's certificate has been verified. */
static void pump_handshake(struct flow *flow)
{
	struct error err = { .text = "the server hung up during the TLS handshake" };

	if (end_pump_tls(&flow->server, &err) < 0 ||
	    (flow->server.has_ended && !flow->server.tls.is_ready))
		alert(flow, SSL_AD_BAD_CERTIFICATE, &err);
	else if (flow->server.tls.is_ready &&
		 tls_accept(&flow->guest.tls, flow->spec.host, &err) < 0)
		flow_reset(flow, END_FAILED, err.text);
	else if (flow->server.tls.is_ready)
		begin_http(flow, flow->spec.secrets);
}

/* Removes from the first request what send_ahead() has sent. Returns false if they differ. */
static bool skip_what_went_ahead(struct flow *flow, size_t unsent)
{
	struct buffer *out = &flow->server.sending, *ahead = &flow->ahead;

	if (!ahead->size || out->size == unsent)
		return true;
	if (out->size - unsent < ahead->size ||
	    memcmp(out->data + unsent, ahead->data, ahead->size) != 0)
		return false;
	memmove(out->data + ahead->size, out->data, unsent);
	buffer_drop(out, ahead->size);
	buffer_free(ahead);
	return true;
}

static int pump_both_tls(struct flow *flow, struct error *err)
{
	return end_pump_tls(&flow->guest, err) < 0 ? -1 : end_pump_tls(&flow->server, err);
}

static void pump_http(struct flow *flow)
{
	struct http *http = &flow->http;
	size_t unsent = flow->server.sending.size;
	struct error err;

	if (pump_both_tls(flow, &err) < 0) {
		linger(flow, END_FAILED, err.text);
		return;
	}
	if (http_pump(http, end_input(&flow->guest), end_input(&flow->server), &err) < 0) {
		http_explain(http, &err);
		linger(flow, http->blame, err.text);
		return;
	}
	if (flow->server.has_ended && !flow->server.was_reset &&
	    http_end(http, flow->server.is_ending, &err) < 0) {
		linger(flow, END_FAILED, err.text);
		return;
	}
	if (!skip_what_went_ahead(flow, unsent))
		flow_reset(flow, END_REFUSED, "its HTTP request was malformed");
	else if (pump_both_tls(flow, &err) < 0)
		linger(flow, END_FAILED, err.text);
}

static bool is_drained(struct end *end)
{
	return end->has_ended && !end_input(end)->size;
}

static void pass_end_on(struct end *from, struct end *to)
{
	if (is_drained(from) && !from->was_reset)
		end_finish(to, !from->tls.ssl || from->tls.has_ended);
	end_write(to);
}

static void conclude(struct flow *flow)
{
	struct end *guest = &flow->guest, *server = &flow->server;

	if (flow->stage > STAGE_SNIFF && flow->stage != STAGE_HANDSHAKE)
		pass_end_on(guest, server);
	else
		end_write(server);
	pass_end_on(server, guest);
	if (guest->was_reset || (server->was_reset && !guest->sending.size))
		flow_reset(flow, END_CLOSED, NULL);
	else if ((guest->is_shut && server->is_shut && guest->has_read_eof) ||
		 (guest->cannot_write && guest->has_read_eof && !server->sending.size))
		flow_close(flow);
	else if ((guest->is_shut && server->is_shut) ||
		 (server->cannot_write && is_drained(server) && !server->was_reset))
		linger(flow, END_CLOSED, NULL);
}

static void pump_lingering(struct flow *flow, bool is_due)
{
	struct end *guest = &flow->guest;

	buffer_free(&guest->received);
	end_write(guest);
	if (guest->is_shut && flow->deadline_ns == CLOCK_NEVER)
		flow->deadline_ns = clock_after_ms(LINGER_MS);
	if (guest->cannot_write || (guest->is_shut && guest->has_ended) || is_due)
		flow_close(flow);
}

static void read_guest(struct flow *flow, int events)
{
	const struct buffer *received = &flow->guest.received;
	size_t old = received->size;

	end_read(&flow->guest, events, flow->reset_flag);
	if (flow->stage != STAGE_LINGER && received->size > old)
		withheld_scan_raw(&flow->withheld, received->data + old, received->size - old);
}

void flow_pump(struct flow *flow)
{
	int guest_events = flow->polled[0] ? flow->polled[0]->revents : 0;
	int server_events = flow->polled[1] ? flow->polled[1]->revents : 0;
	bool is_due = flow->deadline_ns != CLOCK_NEVER && clock_now_ns() >= flow->deadline_ns;

	if (!guest_events && !server_events && !is_due)
		return;
	read_guest(flow, guest_events);
	end_read(&flow->server, server_events, flow->reset_flag);
	if (flow->stage == STAGE_TUNNEL)
		pump_tunnel(flow);
	if (flow->stage == STAGE_SNIFF)
		pump_sniff(flow);
	if (flow->stage == STAGE_HANDSHAKE)
		pump_handshake(flow);
	if (flow->stage == STAGE_HTTP)
		pump_http(flow);
	if (flow->stage == STAGE_COPY) {
		buffer_move(&flow->server.sending, &flow->guest.received);
		buffer_move(&flow->guest.sending, &flow->server.received);
	}
	if (flow->stage < STAGE_LINGER)
		conclude(flow);
	if (flow->stage == STAGE_LINGER)
		pump_lingering(flow, is_due);
}

/* Back-pressure: an end is read only while the other end has no output waiting. */
static const struct pollfd *watch(struct end *end, const struct end *other, struct pollset *set)
{
	static bool ready;
	int events = end_awaited_events(end, !other->sending.size && !other->tls.output.size &&
						     end_input(end)->size < SNIFF_MAX_BYTES);

	if (end->socket < 0 || events < 0)
		return NULL;
	pollset_add(set, end->socket, (short)events, &ready);
	return &set->fds[set->count - 1];
}

void flow_watch(struct flow *flow, struct pollset *set)
{
	flow->polled[0] = watch(&flow->guest, &flow->server, set);
	flow->polled[1] = watch(&flow->server, &flow->guest, set);
	pollset_add_deadline(set, flow->deadline_ns);
}
