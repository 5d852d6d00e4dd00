// SPDX-License-Identifier: GPL-2.0-only
/* Reads the input as an edge list. Each node's number must lead back to its id. */
#include "examples/graph.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file = fmemopen((void *)data, size, "r");
	struct edges edges = { .limit = SIZE_MAX };
	struct graph graph;

	if (!edges_read(&edges, file) && edges.count) {
		number_nodes(&graph, &edges);
		for (size_t e = 0; e < edges.count; e++)
			if (graph.id[graph.from[e]] != edges.ids[e][0] ||
			    graph.id[graph.to[e]] != edges.ids[e][1])
				abort();
		graph_free(&graph);
	}
	free(edges.ids);
	fclose(file);
	return 0;
}
