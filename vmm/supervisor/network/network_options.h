/* Parses, checks and merges the network options: --allow, --deny, --secret, -p and --network. */
#pragma once

#include "policy.h"
#include "supervisor_protocol.h"

#define OPTIONS_ADD "+" /* An --allow rule with this prefix is added to the existing ones. */
#define OPTIONS_MAX_PORTS 64
#define OPTIONS_VARIABLE_BYTES 128

struct secret_option {
	char variable[OPTIONS_VARIABLE_BYTES];
	struct rule host;
};

struct port_option {
	struct address address;
	uint16_t host, guest;
};

/* The lists that a configuration points to after options_merge(). Zero it first. */
struct option_lists {
	struct option_list {
		size_t count;
		char *items[POLICY_MAX_RULES + 1];
	} allow, deny, secrets, publish;
};

/* Applies the network options of CHANGES to CONFIG, as vmm.h says, and checks the result. */
int options_merge(struct vmm_config *config, const struct vmm_config *changes,
		  struct option_lists *lists, struct error *err);
void options_free(struct option_lists *lists);

int options_parse_secret(const char *text, struct secret_option *secret, struct error *err);
int options_parse_port(const char *text, struct port_option *port, struct error *err);
