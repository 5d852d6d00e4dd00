/* SPDX-License-Identifier: MIT */
/*
 * Edge lists for graph.c. A line has two node ids, parted by blanks, a comma or a
 * semicolon, perhaps in quotes. # and % start comments, and the first line may name
 * the columns. An edge runs from the first to the second, unless their names say not.
 */
#ifndef EDGES_H
#define EDGES_H

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "example.h"

#define EDGES_MAX_LINE 1024
#define EDGES_SEPARATORS " \t\v\f,;\""

/* Nodes are numbered from 0, in the order of their ids. */
struct graph {
	size_t nodes;
	size_t edges;
	uint64_t *id;
	uint32_t *from;
	uint32_t *to;
};

struct edges {
	uint64_t (*ids)[2];
	size_t count;
	size_t capacity;

	unsigned long line;
	bool had_header;
	bool backwards;
};

static inline void edges_add(struct edges *edges, uint64_t from, uint64_t to)
{
	if (edges->count == edges->capacity) {
		edges->capacity = 2 * edges->capacity + 1024;
		edges->ids = reallocarray(edges->ids, edges->capacity, sizeof(*edges->ids));
		if (!edges->ids)
			errx(1, "out of memory");
	}
	edges->ids[edges->count][0] = from;
	edges->ids[edges->count++][1] = to;
}

static inline bool edges_starts_with(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (!strncasecmp(text, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

/* Steps over one field, and says whether it is one of the names, as in "to" or "ToNodeId". */
static inline bool edges_take_name(const char **text, const char *const *names)
{
	static const char *const suffixes[] = { "",	 "id",	   "_id",      "node",
						"_node", "nodeid", "_node_id", NULL };
	const char *field = *text + strspn(*text, "#%" EDGES_SEPARATORS);
	size_t length = strcspn(field, EDGES_SEPARATORS);
	char name[32];

	*text = field + length;
	for (; *names; names++)
		for (const char *const *suffix = suffixes; *suffix; suffix++)
			if ((size_t)snprintf(name, sizeof(name), "%s%s", *names, *suffix) ==
				    length &&
			    !strncasecmp(field, name, length))
				return true;
	return false;
}

/* Whether the whole line is a header such as "to,from". It may be a comment too. */
static inline bool edges_names_backwards(const char *line)
{
	static const char *const heads[] = { "to", "target", "dst", "dest", "destination", NULL };
	static const char *const tails[] = { "from", "source", "src", NULL };

	return edges_take_name(&line, heads) && edges_take_name(&line, tails) &&
	       !line[strspn(line, EDGES_SEPARATORS)];
}

/* As in "1,,7", where the 7 is no node id. Empty fields at the end do no harm. */
static inline bool edges_has_empty_field(const char *line)
{
	int commas = 1;

	for (; *line; line++) {
		if (*line == ',' || *line == ';')
			commas++;
		else if (!strchr(EDGES_SEPARATORS, *line) && commas > 1)
			return true;
		else if (!strchr(EDGES_SEPARATORS, *line))
			commas = 0;
	}
	return false;
}

static inline const char *edges_parse_line(struct edges *edges, char *line)
{
	static const char *const invisible[] = { "\xef\xbb\xbf", "\xc2\xa0" };
	static const char *const errors[] = { "#N/A",  "#DIV/0!", "#REF!", "#VALUE!",
					      "#NUM!", "#NAME?",  NULL };
	int fields = 0, numbers = 0, words = 0;
	uint64_t ids[2] = { 0 };
	char *rest, *end;

	/* A byte-order mark and a no-break space count as blanks. */
	for (int i = 0; i < 2; i++)
		while ((end = strstr(line, invisible[i])))
			memset(end, ' ', strlen(invisible[i]));

	if (!edges->count && edges_names_backwards(line))
		edges->backwards = true;
	end = line + strcspn(line, "#%");
	if (edges_starts_with(end, errors))
		return "a spreadsheet's error stands where a node id should";
	*end = '\0';
	if (edges_has_empty_field(line))
		return "a field is empty; an edge needs two node ids, in the first two columns";

	for (char *field = strtok_r(line, EDGES_SEPARATORS, &rest); field;
	     field = strtok_r(NULL, EDGES_SEPARATORS, &rest)) {
		errno = 0;
		ids[fields++ % 2] = strtoull(field, &end, 10);
		numbers += isdigit((unsigned char)*field) && !*end && !errno;
		words += end == field;
	}

	if (!fields)
		return NULL;
	if (words == fields && !edges->count && !edges->had_header) {
		edges->had_header = true;
		return NULL;
	}
	if (fields > 2 && numbers >= 2)
		return "more than two fields; keep only the columns of the two node ids";
	if (numbers < fields)
		return "node ids are whole numbers from 0 to 2^64 - 1; start other lines with #";
	if (fields < 2)
		return "an edge needs two node ids";
	edges_add(edges, ids[edges->backwards], ids[!edges->backwards]);
	return NULL;
}

/* Returns NULL, or what is wrong with line `edges->line`. */
static inline const char *edges_read(struct edges *edges, FILE *file)
{
	char line[EDGES_MAX_LINE];
	const char *problem = NULL;
	int c = 0;

	while (!problem && c != EOF) {
		bool comment = false;
		size_t length = 0;

		edges->line++;
		while ((c = getc_unlocked(file)) != EOF && c != '\n' && c != '\r') {
			if (edges->line == 1 && !length && (c == 0x1f || c == 0xfd))
				return "this is compressed; unpack it, or pipe it in and name - as the file";
			if (!c)
				return "this is UTF-16 or binary; save it as UTF-8 text";
			if (length < sizeof(line) - 1)
				line[length++] = c;
			else if (!comment)
				return "the line is too long for an edge";
			comment = comment || c == '#' || c == '%';
		}
		if (ferror(file))
			return strerror(errno);
		if (c == '\r' && (c = getc_unlocked(file)) != '\n')
			ungetc(c, file);
		line[length] = '\0';
		problem = edges_parse_line(edges, line);
	}
	return problem;
}

/* Each bit of a target is set one time in four, so a few nodes get most of the edges. */
static inline void make_skewed(struct edges *edges)
{
	const uint32_t mask = (1 << 14) - 1;
	uint64_t state = 1;

	for (int i = 0; i < 50000; i++) {
		uint32_t from = next_random(&state) & mask, bits = next_random(&state);

		edges_add(edges, from, bits & (bits >> 16) & mask);
	}
	for (uint32_t island = mask + 1; island < mask + 300; island += 3)
		edges_add(edges, island, island + 1);
}

static inline void load(struct edges *edges, const char *path)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "r") : stdin;
	const char *problem;

	if (!file)
		err(2, "cannot open %s", path);
	problem = edges_read(edges, file);
	if (problem)
		errx(2, "%s:%lu: %s", path, edges->line, problem);
	if (!edges->count)
		errx(2, "%s: there are no edges in it", path);
	if (edges->count > UINT32_MAX / 2)
		errx(2, "%s: too many edges for 32-bit node numbers", path);
	fclose(file);
}

static inline int compare_ids(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

static inline uint32_t node_of(const struct graph *graph, uint64_t id)
{
	return (uint64_t *)bsearch(&id, graph->id, graph->nodes, sizeof(id), compare_ids) -
	       graph->id;
}

static inline void number_nodes(struct graph *graph, const struct edges *edges)
{
	graph->edges = edges->count;
	graph->id = allocate(edges->count, sizeof(*edges->ids));
	memcpy(graph->id, edges->ids, edges->count * sizeof(*edges->ids));
	qsort(graph->id, 2 * edges->count, sizeof(uint64_t), compare_ids);
	graph->nodes = 1;
	for (size_t i = 1; i < 2 * edges->count; i++)
		if (graph->id[i] != graph->id[graph->nodes - 1])
			graph->id[graph->nodes++] = graph->id[i];

	graph->from = allocate(edges->count, sizeof(uint32_t));
	graph->to = allocate(edges->count, sizeof(uint32_t));
	for (size_t e = 0; e < edges->count; e++) {
		graph->from[e] = node_of(graph, edges->ids[e][0]);
		graph->to[e] = node_of(graph, edges->ids[e][1]);
	}
}

/* Reads the file, or standard input for "-". With no path, makes a skewed graph. */
static inline void graph_load(struct graph *graph, const char *path)
{
	struct edges edges = { 0 };

	if (path)
		load(&edges, path);
	else
		make_skewed(&edges);
	number_nodes(graph, &edges);
	free(edges.ids);
}

static inline void graph_free(struct graph *graph)
{
	free(graph->to);
	free(graph->from);
	free(graph->id);
}

#endif /* EDGES_H */
