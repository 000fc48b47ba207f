#include "tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "authority.h"
#include "proxy_settings.h"

#define ONLY_HTTP_1 "\x08http/1.1"

static int explain(const struct tls *tls, struct error *err)
{
	long verdict = tls->ssl ? SSL_get_verify_result(tls->ssl) : X509_V_OK;

	if (verdict != X509_V_OK)
		error_set(err, 0, "its certificate could not be verified (%s)",
			  X509_verify_cert_error_string(verdict));
	else
		error_set(err, 0, "TLS failed (%s)",
			  ERR_reason_error_string(ERR_peek_last_error()) ?: "for no known reason");
	ERR_clear_error();
	return -1;
}

static int choose_http_1(SSL *ssl, const uint8_t **chosen, uint8_t *size, const uint8_t *offers,
			 unsigned offers_size, void *context)
{
	(void)ssl;
	(void)context;
	return SSL_select_next_proto((uint8_t **)chosen, size, (const uint8_t *)ONLY_HTTP_1,
				     sizeof(ONLY_HTTP_1) - 1, offers,
				     offers_size) == OPENSSL_NPN_NEGOTIATED
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* A certificate that cannot be read is skipped, as other clients do. */
static void trust(SSL_CTX *context, const char *pem)
{
	BIO *in = BIO_new_mem_buf(pem, -1);

	while (in && !BIO_eof(in)) {
		X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);

		if (certificate)
			X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
		X509_free(certificate);
	}
	BIO_free(in);
	ERR_clear_error();
}

static SSL_CTX *make_context(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());

	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_alpn_select_cb(context, choose_http_1, NULL);
	X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
	trust(context, settings.trusted ?: "");
	return context;
}

static bool begin(struct tls *tls)
{
	static SSL_CTX *context;

	context = context ?: make_context();
	tls->ssl = context ? SSL_new(context) : NULL;
	if (!tls->ssl)
		return false;
	SSL_set_bio(tls->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
	return SSL_get_rbio(tls->ssl) && SSL_get_wbio(tls->ssl);
}

int tls_connect(struct tls *tls, const char *name, struct error *err)
{
	if (!begin(tls) || !SSL_set_tlsext_host_name(tls->ssl, name) ||
	    !SSL_set1_host(tls->ssl, name))
		return explain(tls, err);
	SSL_set_hostflags(tls->ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	SSL_set_verify(tls->ssl, SSL_VERIFY_PEER, NULL);
	SSL_set_connect_state(tls->ssl);
	return 0;
}

int tls_accept(struct tls *tls, const char *name, struct error *err)
{
	if (!begin(tls))
		return explain(tls, err);
	SSL_set_accept_state(tls->ssl);
	return authority_issue(settings.authority, name, tls->ssl, err);
}

static void collect(struct tls *tls, struct buffer *sending)
{
	BIO *out = SSL_get_wbio(tls->ssl);
	size_t size = BIO_ctrl_pending(out);

	if (size && BIO_read_ex(out, buffer_reserve(sending, size), size, &size))
		sending->size += size;
}

/* Returns what SSL_get_error() says of the read that got nothing. */
static int decrypt(struct tls *tls, struct buffer *received)
{
	char record[SSL3_RT_MAX_PLAIN_LENGTH];
	size_t size;

	if (received->size &&
	    !BIO_write_ex(SSL_get_rbio(tls->ssl), received->data, received->size, &size))
		return SSL_ERROR_SYSCALL;
	buffer_free(received);
	while (SSL_read_ex(tls->ssl, record, sizeof(record), &size))
		buffer_push(&tls->input, record, size);
	return SSL_get_error(tls->ssl, 0);
}

int tls_pump(struct tls *tls, struct buffer *received, struct buffer *sending, struct error *err)
{
	int state = tls->has_ended ? SSL_ERROR_ZERO_RETURN : decrypt(tls, received);
	bool is_ok = state == SSL_ERROR_WANT_READ || state == SSL_ERROR_ZERO_RETURN;

	tls->has_ended = state == SSL_ERROR_ZERO_RETURN;
	tls->is_ready |= is_ok && SSL_is_init_finished(tls->ssl);
	if (is_ok && tls->is_ready && tls->output.size) {
		is_ok = SSL_write_ex(tls->ssl, tls->output.data, tls->output.size, &(size_t){ 0 });
		buffer_free(&tls->output);
	}
	collect(tls, sending);
	return is_ok ? 0 : explain(tls, err);
}

void tls_end(struct tls *tls, struct buffer *sending)
{
	SSL_shutdown(tls->ssl);
	ERR_clear_error();
	collect(tls, sending);
}

void tls_free(struct tls *tls)
{
	SSL_free(tls->ssl);
	buffer_free(&tls->input);
	buffer_free(&tls->output);
	*tls = (struct tls){ 0 };
}
