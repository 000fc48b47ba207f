/*
 * A YAML or JSON file that a person has written. JSON is read as the YAML that it nearly is, since
 * only that parser gives each key's line. Nothing is ever freed, so what is read may point into it.
 */
#pragma once

#include <yaml.h>

#include "error.h"

#define DOCUMENT_MAX_BYTES MIB

struct document {
	int max_depth; /* of lists and mappings within one another */
	yaml_document_t yaml;
	size_t line; /* of what is being read, from 0 */
};

/* Only whether TEXT is sound. */
int document_check(struct document *document, const char *text, struct error *err);

/* TEXT may be changed. *TOP is NULL if there is nothing in it. A null value is an error. */
int document_load(struct document *document, char *text, const yaml_node_t **top,
		  struct error *err);

/* Puts the path and the line in front of an error. Returns -1. */
int document_blame(const struct document *document, const char *path, struct error *err);

/* Gets a node, and notes its line. */
const yaml_node_t *document_visit(struct document *document, int index);

/* NULL if it is not one value, or has a NUL in it. */
char *document_text(const yaml_node_t *node);

#define FOR_EACH_PAIR(pair, node)                                               \
	for (const yaml_node_pair_t *(pair) = (node)->data.mapping.pairs.start; \
	     (pair) < (node)->data.mapping.pairs.top; (pair)++)
#define FOR_EACH_ITEM(item, node)                                   \
	for (const int *(item) = (node)->data.sequence.items.start; \
	     (item) < (node)->data.sequence.items.top; (item)++)

/* Visits a pair's key. NULL if it is not text, or if an earlier pair has it. */
const char *document_key(struct document *document, const yaml_node_t *mapping,
			 const yaml_node_pair_t *pair, struct error *err);

/* In these, NAME is for errors, and the lists grow as by text_list_append(). */
int document_read_flag(const char *name, const char *text, bool *flag, struct error *err);
int document_read_sequence(struct document *document, const char *name, const yaml_node_t *node,
			   const char *const **list, struct error *err);

/* KEY: VALUE is the item KEY=VALUE. */
int document_read_pairs(struct document *document, const char *name, const yaml_node_t *node,
			const char *const **list, struct error *err);
