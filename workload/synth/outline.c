/* Flattens a YAML file, with libyaml. */
#include "outline.h"

#include <string.h>
#include <yaml.h>

#define MOST_DEPTH 16
/* Aliases can make a short file stand for an endless one. */
#define MOST_NODES 20000
#define MOST_COPIED_BYTES (4 * OUTLINE_MAX_BYTES)
#define PATH_BYTES 256

struct yaml_walk {
	yaml_document_t *document;
	json_object *outline;
	const char *name;
	struct error *err;
	size_t nodes, bytes;
};

static int walk_fail(const struct yaml_walk *walk, const yaml_node_t *node, const char *what,
		     const char *path)
{
	return fail(walk->err, EBADMSG, "%s, line %zu: %s%s", walk->name, node->start_mark.line + 1,
		    path, what);
}

static const char *node_text(const yaml_node_t *node)
{
	return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool node_is_null(const yaml_node_t *node)
{
	const char *text = node_text(node);

	return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       (!*text || !strcmp(text, "~") || !strcasecmp(text, "null"));
}

static void entry_set(json_object *entry, const yaml_node_t *node)
{
	json_set_count(entry, "line", node->start_mark.line + 1);
	json_set_text(entry, "value", node_is_null(node) ? NULL : node_text(node) ?: "[...]");
}

static void walk_item(struct yaml_walk *walk, const yaml_node_t *node, json_object *item)
{
	json_object *keys;

	entry_set(item, node);
	if (node->type != YAML_MAPPING_NODE)
		return;
	keys = json_set_object(item, "keys");
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++, walk->nodes++) {
		const yaml_node_t *key = yaml_document_get_node(walk->document, pair->key);
		const yaml_node_t *value = yaml_document_get_node(walk->document, pair->value);

		if (pair == node->data.mapping.pairs.start)
			entry_set(item, key);
		json_set_text(keys, node_text(key) ?: "?", node_text(value));
		walk->bytes += strlen(node_text(key) ?: "") + strlen(node_text(value) ?: "");
		if (walk->bytes > MOST_COPIED_BYTES)
			return;
	}
}

static int walk_leaf(struct yaml_walk *walk, const yaml_node_t *node, const char *path)
{
	json_object *entry = json_set_object(walk->outline, path), *items;

	entry_set(entry, node);
	walk->bytes += strlen(node_text(node) ?: "");
	if (node->type == YAML_SCALAR_NODE)
		return entry ? 0 : fail_memory(walk->err);
	items = json_set_list(entry, "items");
	for (const yaml_node_item_t *at = node->data.sequence.items.start;
	     at < node->data.sequence.items.top; at++) {
		const yaml_node_t *item = yaml_document_get_node(walk->document, *at);

		walk->bytes += strlen(node_text(item) ?: "");
		if (++walk->nodes > MOST_NODES || walk->bytes > MOST_COPIED_BYTES)
			return walk_fail(walk, node, " is too long a list", path);
		walk_item(walk, item, json_set_object(items, NULL));
	}
	if (!json_length(items))
		json_set(entry, "value", NULL);
	return items ? 0 : fail_memory(walk->err);
}

static int walk_node(struct yaml_walk *walk, int index, const char *path, unsigned depth,
		     bool merges);

/* NOLINTNEXTLINE(misc-no-recursion): it is bounded by MOST_DEPTH. */
static int walk_mapping(struct yaml_walk *walk, const yaml_node_t *node, const char *path,
			unsigned depth, bool merges)
{
	AUTO_JSON json_object *seen = json_object_new_object();
	int rc = seen ? 0 : fail_memory(walk->err);

	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top && !rc; pair++) {
		const yaml_node_t *key = yaml_document_get_node(walk->document, pair->key);
		const char *name = node_text(key) ?: "?";
		char inner[PATH_BYTES];

		if (!strcmp(name, "<<") != merges)
			continue;
		snprintf(inner, sizeof(inner), "%s%s%s", path, *path ? "." : "", name);
		if (strpbrk(name, ":="))
			return walk_fail(walk, key, " is not a key; write KEY: VALUE, with a space",
					 inner);
		if (json_object_object_get_ex(seen, name, NULL))
			return walk_fail(walk, key, " is given twice; keep one", inner);
		json_set(seen, name, NULL);
		rc = walk_node(walk, pair->value, merges ? path : inner, depth + 1, merges);
	}
	return rc;
}

/* NOLINTNEXTLINE(misc-no-recursion): it is bounded by MOST_DEPTH. */
static int walk_node(struct yaml_walk *walk, int index, const char *path, unsigned depth,
		     bool merges)
{
	const yaml_node_t *node = yaml_document_get_node(walk->document, index);
	int rc = 0;

	if (depth > MOST_DEPTH || ++walk->nodes > MOST_NODES || walk->bytes > MOST_COPIED_BYTES)
		return walk_fail(walk, node, "it is too deep or too large for a workload", "");
	/* What is merged comes first, so that the mapping's own keys replace it. */
	if (node->type == YAML_MAPPING_NODE)
		return walk_mapping(walk, node, path, depth, true)
			       ?: walk_mapping(walk, node, path, depth, false);
	if (!merges || node->type != YAML_SEQUENCE_NODE)
		return walk_leaf(walk, node, path);
	for (const yaml_node_item_t *item = node->data.sequence.items.top;
	     item > node->data.sequence.items.start && !rc; item--)
		rc = walk_node(walk, item[-1], path, depth + 1, false);
	return rc;
}

/* 1 after a document with keys, and 0 after an empty one or at the end. */
static int walk_document(struct yaml_walk *walk, yaml_parser_t *parser, bool may_have_keys)
{
	yaml_document_t document;
	const yaml_node_t *root;
	int rc;

	if (!yaml_parser_load(parser, &document))
		return fail(walk->err, EBADMSG, "%s, line %zu: this is not YAML: %s%s%s",
			    walk->name, parser->problem_mark.line + 1,
			    parser->problem ?: "out of memory", parser->context ? ", " : "",
			    parser->context ?: "");
	walk->document = &document;
	root = yaml_document_get_root_node(&document);
	if (!root || node_is_null(root))
		rc = 0;
	else if (!may_have_keys)
		rc = walk_fail(walk, root, "a second document begins; keep one workload", "");
	else if (root->type == YAML_SCALAR_NODE)
		rc = walk_fail(walk, root, "a DLIO workload has sections, such as dataset:", "");
	else
		rc = walk_node(walk, 1, "", 0, false) ?: 1;
	yaml_document_delete(&document);
	walk->document = NULL;
	return rc;
}

int outline_parse(json_object *outline, const char *text, size_t length, const char *name,
		  struct error *err)
{
	struct yaml_walk walk = { .outline = outline, .name = name, .err = err };
	size_t brackets = 0;
	yaml_parser_t parser;
	int rc;

	/* libyaml takes quadratic time over them. */
	for (size_t i = 0; i < length; i++)
		brackets += text[i] == '[' || text[i] == '{';
	if (length > OUTLINE_MAX_BYTES || brackets > MOST_NODES / 10)
		return fail(err, EFBIG, "%s is too large to be a DLIO workload", name);
	if (!yaml_parser_initialize(&parser))
		return fail_memory(err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	rc = walk_document(&walk, &parser, true);
	if (rc >= 0)
		rc = walk_document(&walk, &parser, !rc);
	yaml_parser_delete(&parser);
	return rc < 0 ? rc : 0;
}

int outline_read(json_object *outline, const char *path, struct error *err)
{
	bool piped = !strcmp(path, "-");
	AUTO_FREE char *text = malloc(OUTLINE_MAX_BYTES + 1);
	AUTO_FILE FILE *file = piped ? NULL : fopen(path, "re");
	FILE *in = piped ? stdin : file;
	size_t length = text && in ? fread(text, 1, OUTLINE_MAX_BYTES + 1, in) : 0;

	if (!text || !in || ferror(in))
		return fail(err, errno, "cannot read %s: %m", path);
	return outline_parse(outline, text, length, path, err);
}
