#include "authority.h"

#include <openssl/x509v3.h>
#include <string.h>

#include "rule.h"

#define DAY_S 86400L
#define LIFE_DAYS 3650

struct identity {
	EVP_PKEY *key;
	X509 *certificate;
};

struct extension {
	int id;
	const char *value;
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
	X509V3_CTX context;
	bool is_ok = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; is_ok && extensions->id; extensions++) {
		X509_EXTENSION *made =
			X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);

		is_ok = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return is_ok;
}

/*
 * Gives SUBJECT a new certificate, and a key if it has none. The certificate is valid from a day
 * ago, since a guest's clock may be behind.
 */
static bool certify(struct identity *subject, const char *title, const struct identity *issuer,
		    const struct extension *extensions)
{
	X509_free(subject->certificate);
	X509 *made = subject->certificate = X509_new();
	uint64_t serial = (uint64_t)arc4random() << 31 | arc4random() | 1;

	subject->key = subject->key ?: EVP_EC_gen("P-256");
	return made && subject->key && X509_set_version(made, X509_VERSION_3) &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial) &&
	       X509_gmtime_adj(X509_getm_notBefore(made), -DAY_S) &&
	       X509_gmtime_adj(X509_getm_notAfter(made), LIFE_DAYS * DAY_S) &&
	       X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
					  (const uint8_t *)title, -1, -1, 0) &&
	       X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate)) &&
	       X509_set_pubkey(made, subject->key) &&
	       add_extensions(made, issuer->certificate, extensions) &&
	       X509_sign(made, issuer->key, EVP_sha256());
}

int authority_make(int file, struct error *err)
{
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign" },
		{ NID_subject_key_identifier, "hash" },
		{ 0 },
	};
	static struct identity own;
	BIO *out = BIO_new_fd(file, BIO_NOCLOSE);
	bool is_made = out && certify(&own, "vmm sandbox authority", &own, extensions) &&
		       PEM_write_bio_PrivateKey(out, own.key, NULL, NULL, 0, NULL, NULL) &&
		       PEM_write_bio_X509(out, own.certificate);

	BIO_free(out);
	return is_made ? 0 : fail(err, "cannot make a certificate authority");
}

static bool load(const char *pem, struct identity *own)
{
	BIO *in = BIO_new_mem_buf(pem, -1);

	own->key = in ? PEM_read_bio_PrivateKey(in, NULL, NULL, NULL) : NULL;
	own->certificate = own->key ? PEM_read_bio_X509(in, NULL, NULL, NULL) : NULL;
	BIO_free(in);
	return own->certificate;
}

int authority_issue(const char *pem, const char *name, SSL *server, struct error *err)
{
	static struct identity own, last;
	static char last_name[sizeof("DNS:") + NAME_BYTES];
	char wanted[sizeof(last_name)];
	const struct extension extensions[] = {
		{ NID_subject_alt_name, wanted },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_authority_key_identifier, "keyid" },
		{ 0 },
	};

	snprintf(wanted, sizeof(wanted), "DNS:%s", name);
	if (strcmp(wanted, last_name) != 0) {
		last_name[0] = '\0';
		if ((own.certificate || load(pem, &own)) &&
		    certify(&last, "vmm gateway", &own, extensions))
			memcpy(last_name, wanted, sizeof(wanted));
	}
	return last_name[0] && SSL_use_cert_and_key(server, last.certificate, last.key, NULL, true)
		       ? 0
		       : fail(err, "cannot make a certificate");
}
