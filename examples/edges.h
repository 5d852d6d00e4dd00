/* SPDX-License-Identifier: MIT */
/*
 * Reads edge lists. A line has two node ids, parted by blanks, a comma or a semicolon,
 * perhaps in quotes. Later columns are ignored. # and % start comments, and the first
 * line may name the columns. An edge runs from the first id to the second, unless their
 * names say not. The banner of a KONECT or a Matrix Market file is obeyed.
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
/* In a bipartite graph, this bit tells the ids of the second column from those of the first. */
#define EDGES_RIGHT ((uint64_t)1 << 63)

enum edges_format {
	EDGES_PLAIN,
	EDGES_KONECT,
	EDGES_MATRIX_BANNER, /* Matrix Market, before its line of sizes */
	EDGES_MATRIX,
};

struct edges {
	size_t skip; /* of the file's edges, keep those from this one on... */
	size_t limit; /* ...and at most so many */
	size_t seen;
	uint64_t (*ids)[2];
	size_t count;
	size_t capacity;

	unsigned long line;
	enum edges_format format;
	int header; /* the fields of the line that names the columns */
	bool backwards;
	bool symmetric; /* each line is an edge in both directions */
	bool bipartite;
	int fields; /* of the first edge */
	int misplaced; /* the fields of a header that has "from" or "to" past its second */
	uint64_t sizes[2]; /* of a matrix */
	uint64_t missing; /* entries that the matrix still has to give */
};

static inline void edges_add(struct edges *edges, uint64_t from, uint64_t to)
{
	if (edges->seen++ < edges->skip || edges->count == edges->limit)
		return;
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

/* Whether the field is one of the names, as in "to" or "ToNodeId". */
static inline bool edges_is_name(const char *field, size_t length, const char *const *names)
{
	static const char *const suffixes[] = { "",	 "id",	   "_id",      "node",
						"_node", "nodeid", "_node_id", NULL };
	char name[32];

	for (; *names; names++)
		for (const char *const *suffix = suffixes; *suffix; suffix++)
			if ((size_t)snprintf(name, sizeof(name), "%s%s", *names, *suffix) ==
				    length &&
			    !strncasecmp(field, name, length))
				return true;
	return false;
}

/*
 * Looks for the names of columns, such as "to,from". They may stand in a comment.
 * Returns whether the first two are known as names of node ids.
 */
static inline bool edges_parse_names(struct edges *edges, const char *line)
{
	static const char *const heads[] = { "to", "target", "dst", "dest", "destination", NULL };
	static const char *const tails[] = { "from", "source", "src", NULL };
	static const char *const ends[] = { "u", "v", "node1", "node2", "id1", "id2", NULL };
	int fields = 0, head = -1, tail = -1, ids = 0;

	for (; *(line += strspn(line, "#%" EDGES_SEPARATORS)); fields++) {
		size_t length = strcspn(line, EDGES_SEPARATORS);

		if (head < 0 && edges_is_name(line, length, heads))
			head = fields;
		if (tail < 0 && edges_is_name(line, length, tails))
			tail = fields;
		if (fields < 2)
			ids += head == fields || tail == fields ||
			       edges_is_name(line, length, ends);
		line += length;
	}
	if (head == 0 && tail == 1)
		edges->backwards = true;
	else if (head >= 0 && tail >= 0 && head + tail > 1)
		edges->misplaced = fields;
	return ids == 2;
}

static inline const char *edges_parse_banner(struct edges *edges, const char *line)
{
	char word[5][16] = { "" };

	line += strspn(line, EDGES_SEPARATORS);
	if (sscanf(line, "%*[%]%15s %15s %15s %15s %15s", word[0], word[1], word[2], word[3],
		   word[4]) < 1)
		return NULL;
	if (!strcasecmp(word[0], "MatrixMarket")) {
		if (strcasecmp(word[2], "coordinate") != 0 || !*word[4])
			return "of Matrix Market files, only \"matrix coordinate FIELD SYMMETRY\" is read";
		edges->format = EDGES_MATRIX_BANNER;
		edges->symmetric = strcasecmp(word[4], "general") != 0;
	} else if (!strcasecmp(word[0], "asym") || !strcasecmp(word[0], "sym") ||
		   !strcasecmp(word[0], "bip")) {
		edges->format = EDGES_KONECT;
		edges->symmetric = !strcasecmp(word[0], "sym");
		edges->bipartite = !strcasecmp(word[0], "bip");
	}
	return NULL;
}

/* What a line holds before its comment. */
struct edges_fields {
	int count;
	int words; /* fields that do not start with a number */
	int numbers; /* how many of the first three are whole numbers, up to one that is not */
	uint64_t number[3];
	bool empty; /* as in "1,,7", where the 7 is no node id */
	bool ragged; /* as in 7 1,234 or "1,234",7, where a separator is inside a number */
};

static inline struct edges_fields edges_split(const char *line)
{
	struct edges_fields fields = { 0 };
	bool group = false; /* the second or the third field could be a number's thousands */
	char previous = 0;

	for (;; fields.count++) {
		int commas = !fields.count;
		char separator = ' ', *end;
		bool quoted = false;
		uint64_t number;
		size_t length;

		for (; *line && strchr(EDGES_SEPARATORS, *line); line++) {
			commas += *line == ',' || *line == ';';
			quoted = *line == '"';
			if (separator == ' ' && !quoted)
				separator = *line;
		}
		length = strcspn(line, EDGES_SEPARATORS);
		if (!length)
			return fields;

		errno = 0;
		number = strtoull(line, &end, 10);
		fields.words += end == line;
		if (fields.count < 3 && fields.numbers == fields.count &&
		    isdigit((unsigned char)*line) && end == line + length && !errno)
			fields.number[fields.numbers++] = number;
		group |= fields.count && length == 3 && end == line + 3;
		fields.ragged |= fields.count == 1 && group && *line == '0';
		line += length;
		if (fields.count < 2) {
			fields.empty |= commas > 1;
			fields.ragged |= quoted != (*line == '"');
		} else if (fields.count == 2) {
			fields.ragged |= group && separator != previous;
		}
		previous = separator;
	}
}

/* Ignoring columns is safe only where the first two are surely the ids. */
static inline const char *edges_check_columns(struct edges *edges,
					      const struct edges_fields *fields)
{
	if (!edges->fields)
		edges->fields = fields->count;
	if (edges->format != EDGES_PLAIN)
		return NULL;
	if (fields->count > 2 && fields->ragged)
		return "a node id seems to be split; write them with no thousands separators";
	if (fields->count != edges->fields && edges->header <= 2)
		return "the number of fields changes, as in an adjacency list; give each line one edge, and the same columns";
	return NULL;
}

static inline const char *edges_take_sizes(struct edges *edges, const struct edges_fields *fields)
{
	if (fields->count != 3 || fields->numbers != 3)
		return "Matrix Market needs a line of rows, columns and entries here";
	memcpy(edges->sizes, fields->number, sizeof(edges->sizes));
	edges->missing = fields->number[2];
	edges->bipartite = edges->sizes[0] != edges->sizes[1];
	edges->format = EDGES_MATRIX;
	return edges->bipartite && edges->symmetric ? "a symmetric matrix must be square" : NULL;
}

static inline const char *edges_take_edge(struct edges *edges, uint64_t from, uint64_t to)
{
	if (edges->format == EDGES_MATRIX &&
	    (from - 1 >= edges->sizes[0] || to - 1 >= edges->sizes[1] || !edges->missing--))
		return "this entry is past the sizes that the Matrix Market file gave, which count from 1";
	if (edges->bipartite && (from | to) & EDGES_RIGHT)
		return "the ids of a bipartite graph must be under 2^63";
	if (edges->bipartite)
		to |= EDGES_RIGHT;
	edges_add(edges, from, to);
	if (edges->symmetric && from != to)
		edges_add(edges, to, from);
	return NULL;
}

static inline const char *edges_parse_line(struct edges *edges, char *line)
{
	static const char *const invisible[] = { "\xef\xbb\xbf", "\xc2\xa0" };
	static const char *const errors[] = { "#N/A",  "#DIV/0!", "#REF!", "#VALUE!",
					      "#NUM!", "#NAME?",  NULL };
	struct edges_fields fields;
	const char *problem = NULL;
	bool spoilt, named = false;
	char *end;

	/* A byte-order mark and a no-break space count as blanks. */
	for (int i = 0; i < 2; i++)
		while ((end = strstr(line, invisible[i])))
			memset(end, ' ', strlen(invisible[i]));

	if (!edges->seen && edges->format == EDGES_PLAIN) {
		named = edges_parse_names(edges, line);
		problem = edges_parse_banner(edges, line);
	}
	/* networkx writes an edge's attributes in braces. */
	end = line +
	      strcspn(line, isdigit((unsigned char)line[strspn(line, " \t")]) ? "#%{" : "#%");
	spoilt = edges_starts_with(end, errors);
	*end = '\0';
	fields = edges_split(line);

	if (spoilt && fields.count < 2)
		return "a spreadsheet's error stands where a node id should";
	if (problem || !fields.count)
		return problem;
	if (fields.empty)
		return "a field is empty; an edge needs two node ids, in the first two columns";
	if (edges->format == EDGES_MATRIX_BANNER)
		return edges_take_sizes(edges, &fields);
	if (fields.words == fields.count && !edges->seen && !edges->header) {
		edges->header = fields.count;
		if (fields.count > 2 && !named && !edges->misplaced && edges->format == EDGES_PLAIN)
			return "which columns hold the node ids? Put them first, named from and to";
		return NULL;
	}
	if (fields.count == edges->misplaced && !edges->seen && edges->format == EDGES_PLAIN)
		return "the header puts a node id after the second column; move the ids to the front";
	if (fields.numbers < 2 && fields.numbers < fields.count)
		return "node ids are whole numbers from 0 to 2^64 - 1; start other lines with #";
	if (fields.count < 2)
		return "an edge needs two node ids";
	problem = edges_check_columns(edges, &fields);
	if (problem)
		return problem;
	return edges_take_edge(edges, fields.number[edges->backwards],
			       fields.number[!edges->backwards]);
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
			comment = comment || c == '#' || c == '%' || c == '{';
		}
		if (ferror(file))
			return strerror(errno);
		if (c == '\r' && (c = getc_unlocked(file)) != '\n')
			ungetc(c, file);
		line[length] = '\0';
		problem = edges_parse_line(edges, line);
	}
	if (!problem && edges->missing)
		return "the Matrix Market file ends before its last entry";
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

/* Reads the file, or standard input for "-". With no path, makes a skewed graph. */
static inline void edges_load(struct edges *edges, const char *path)
{
	const char *problem;
	FILE *file;

	if (!path) {
		make_skewed(edges);
		return;
	}
	file = strcmp(path, "-") != 0 ? fopen(path, "r") : stdin;
	if (!file)
		err(2, "cannot open %s", path);
	problem = edges_read(edges, file);
	if (problem)
		errx(2, "%s:%lu: %s", path, edges->line, problem);
	if (!edges->seen)
		errx(2, "%s: there are no edges in it", path);
	if (edges->seen > UINT32_MAX / 2)
		errx(2, "%s: too many edges for 32-bit node numbers", path);
	fclose(file);
}

#endif /* EDGES_H */
