/* The certificate authority that one sandbox trusts, for the hosts of its secrets. */
#pragma once

#include <openssl/ssl.h>

#include "error.h"

/* Writes a new one's key and certificate, as PEM. */
int authority_make(int file, struct error *err);

/* Gives SERVER a certificate for NAME, signed by the authority in PEM. PEM must never change. */
int authority_issue(const char *pem, const char *name, SSL *server, struct error *err);
