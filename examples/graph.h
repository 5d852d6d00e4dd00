/* SPDX-License-Identifier: MIT */
/* A graph with its nodes numbered, and how its results are shown. */
#ifndef GRAPH_H
#define GRAPH_H

#include <inttypes.h>

#include "edges.h"

#define DAMPING 0.85f
#define BASE_RANK 0.15f
#define TOP 3
#define CHECKSUM_START 0xcbf29ce484222325

/* Nodes are those that some edge names. They are numbered from 0, in the order of their ids. */
struct graph {
	size_t nodes;
	size_t edges;
	uint64_t *id;
	uint32_t *from;
	uint32_t *to;
	bool bipartite;
};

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

/* Sorts the ids and drops the repeats. Returns how many are left. */
static inline size_t sort_ids(uint64_t *id, size_t count)
{
	size_t kept = 0;

	qsort(id, count, sizeof(*id), compare_ids);
	for (size_t i = 0; i < count; i++)
		if (!kept || id[i] != id[kept - 1])
			id[kept++] = id[i];
	return kept;
}

static inline void number_nodes(struct graph *graph, const struct edges *edges)
{
	graph->edges = edges->count;
	graph->bipartite = edges->bipartite;
	graph->id = allocate(edges->count, sizeof(*edges->ids));
	if (edges->count)
		memcpy(graph->id, edges->ids, edges->count * sizeof(*edges->ids));
	graph->nodes = sort_ids(graph->id, 2 * edges->count);

	graph->from = allocate(edges->count, sizeof(uint32_t));
	graph->to = allocate(edges->count, sizeof(uint32_t));
	for (size_t e = 0; e < edges->count; e++) {
		graph->from[e] = node_of(graph, edges->ids[e][0]);
		graph->to[e] = node_of(graph, edges->ids[e][1]);
	}
}

static inline void graph_free(struct graph *graph)
{
	free(graph->to);
	free(graph->from);
	free(graph->id);
}

/* Says what the file holds that the results leave out. */
static inline void warn_of_unused(const struct edges *edges, size_t nodes)
{
	uint64_t declared = edges->sizes[0] + (edges->bipartite ? edges->sizes[1] : 0);

	if (edges->fields > 2)
		warnx("only the first two columns are used; every edge has the same weight");
	if (declared > nodes)
		warnx("%" PRIu64 " of the matrix's nodes have no edge, and are left out",
		      declared - nodes);
}

/* FNV-1a, 64 bits. */
static inline uint64_t checksum(uint64_t hash, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
	return hash;
}

struct results {
	uint64_t nodes;
	uint64_t edges;
	uint64_t largest_component;
	uint64_t checksum;
	uint64_t top_id[TOP];
	float top_rank[TOP]; /* 0 for a place that no node has taken */
};

/* Takes in the next nodes, by rising id. Of equal ranks, the lower id comes first. */
static inline void add_ranks(struct results *results, const uint64_t *id, const float *rank,
			     size_t nodes)
{
	results->nodes += nodes;
	results->checksum = checksum(results->checksum, rank, nodes * sizeof(*rank));
	for (size_t n = 0; n < nodes; n++) {
		for (int place = TOP - 1; place >= 0 && rank[n] > results->top_rank[place];
		     place--) {
			if (place < TOP - 1) {
				results->top_id[place + 1] = results->top_id[place];
				results->top_rank[place + 1] = results->top_rank[place];
			}
			results->top_id[place] = id[n];
			results->top_rank[place] = rank[n];
		}
	}
}

static inline void print_results(const struct results *results, bool bipartite)
{
	printf("nodes %" PRIu64 "\nedges %" PRIu64 "\n", results->nodes, results->edges);
	printf("largest_component %" PRIu64 "\ntop_rank", results->largest_component);
	for (size_t place = 0; place < TOP && place < results->nodes; place++) {
		uint64_t id = results->top_id[place], right = bipartite ? id & EDGES_RIGHT : 0;

		printf(" %s%" PRIu64, right ? "r" : "", id - right);
	}
	printf("\nrank_checksum %016" PRIx64 "\n", results->checksum);
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot write the output");
}

#endif /* GRAPH_H */
