/*
 * A YAML or JSON file that a person has written, with the line of each mistake. libyaml and jansson
 * decide what is valid, and libyaml also takes UTF-16 with a byte-order mark. Nothing is ever
 * freed, so callers may keep pointers into a document.
 */
#pragma once

#include <yaml.h>

#include "error.h"

#define DOCUMENT_MAX_BYTES MIB

struct document {
	int max_depth;	   /* of lists and mappings within one another; the caller sets only this */
	const char *bytes; /* the file, followed by a NUL */
	size_t size;
	yaml_encoding_t encoding;
	yaml_document_t yaml;
	size_t line;	   /* of the node that was visited last, from 0 */
	bool has_no_lines; /* Only jansson could read the file, and it keeps no positions. */
};

/* Checks the syntax and the depth of TEXT, and loads nothing. */
int document_check(struct document *document, const char *text, struct error *err);

/*
 * Reads FILE as text_file_read_bytes() does, and loads it. *TOP is NULL if the document is empty. A
 * null value is an error. An error already has the path and the line.
 */
int document_load(struct document *document, FILE *file, const char *path, const yaml_node_t **top,
		  struct error *err);

/* Puts the path and the line in front of an error. Returns -1. */
int document_blame(const struct document *document, const char *path, struct error *err);

/* Gets a node, and notes its line. */
const yaml_node_t *document_visit(struct document *document, int index);

/* Returns NULL if the node is not a scalar, or has a NUL in it. */
char *document_text(const yaml_node_t *node);

#define FOR_EACH_PAIR(pair, node)                                               \
	for (const yaml_node_pair_t *(pair) = (node)->data.mapping.pairs.start; \
	     (pair) < (node)->data.mapping.pairs.top; (pair)++)
#define FOR_EACH_ITEM(item, node)                                   \
	for (const int *(item) = (node)->data.sequence.items.start; \
	     (item) < (node)->data.sequence.items.top; (item)++)

/* Visits a pair's key. Returns NULL if it is not text, or if an earlier pair has the same key. */
const char *document_key(struct document *document, const yaml_node_t *mapping,
			 const yaml_node_pair_t *pair, struct error *err);

/* In these, NAME is for errors, and the lists grow as by text_list_append(). */
int document_read_flag(const char *name, const char *text, bool *flag, struct error *err);
int document_read_sequence(struct document *document, const char *name, const yaml_node_t *node,
			   const char *const **list, struct error *err);

/* Adds each KEY: VALUE of a mapping to the list as KEY=VALUE. */
int document_read_pairs(struct document *document, const char *name, const yaml_node_t *node,
			const char *const **list, struct error *err);
