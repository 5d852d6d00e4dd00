// SPDX-License-Identifier: MIT
/*
 * Finds a graph's weak components with atomic min, and ranks its nodes with f32
 * PageRank. Each round is a command buffer. The sums are ordered, so the ranks
 * have the same bits on every backend and engine.
 */
#include <getopt.h>

#include "graph.h"

#define IN_FLIGHT 8
#define MAX_ENGINES 8
#define MAX_REASONS 16

static const char help[] =
	"Usage: graph [OPTION]... [FILE]\n"
	"Find the weak components and the PageRank of an edge list: two node ids a line.\n"
	"FILE may be - for standard input. With none, make a skewed graph.\n"
	"Later columns, such as weights, are ignored. KONECT and Matrix Market files are read\n"
	"too. In a symmetric one, a line is an edge each way. In a bipartite or rectangular\n"
	"one, the second column's nodes are apart from the first's, and print as r1, r2...\n"
	"\n"
	"  --backend B   auto, cpu, cuda, opencl or kernel\n"
	"  --engine E    where jobs must run: auto, cpu, ring, cuda or opencl\n"
	"  --device      keep the graph in device buffers, not host buffers\n"
	"  --rounds N    of PageRank (default: 50)\n"
	"  --verbose     say where the jobs ran, even if none fell back\n";

struct context {
	struct atomicq_device *device;
	struct atomicq_queue *queue;
	enum atomicq_memory memory;
	struct atomicq_buffer *from;
	struct atomicq_buffer *to;
	unsigned long jobs[MAX_ENGINES][MAX_REASONS];
};

/* For each i: out[i] = table[index[i]], in 32-bit elements. */
static void gather(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *out,
		   struct atomicq_buffer *table, struct atomicq_buffer *index, size_t count)
{
	const struct atomicq_scatter command = {
		.op = ATOMICQ_OP_LOAD,
		.type = ATOMICQ_U32,
		.count = count,
		.target = { table },
		.index = { { index } },
		.old = { out },
	};

	check(atomicq_cmdbuf_scatter(cmdbuf, &command));
}

/* For each i: table[index[i]] = op(table[index[i]], values[i]). With no index, table[i]. */
static void scatter(struct atomicq_cmdbuf *cmdbuf, enum atomicq_op op, enum atomicq_type type,
		    struct atomicq_buffer *table, struct atomicq_buffer *index,
		    struct atomicq_buffer *values)
{
	const struct atomicq_scatter command = {
		.op = op,
		.type = type,
		.count = atomicq_buffer_size(values) / atomicq_type_size(type),
		.target = { table },
		.index = { { index } },
		.operand = { { values } },
	};

	check(atomicq_cmdbuf_scatter(cmdbuf, &command));
}

static void finish(struct context *context, struct atomicq_job *job)
{
	struct atomicq_status status;

	check(atomicq_job_wait(job, ATOMICQ_FOREVER, &status));
	atomicq_job_destroy(job);
	if (status.engine < MAX_ENGINES && status.reason < MAX_REASONS)
		context->jobs[status.engine][status.reason]++;
}

/* A queue keeps its jobs in order, so a round need not have ended for the next to be sent. */
static void run(struct context *context, const struct atomicq_cmdbuf *round, size_t times)
{
	struct atomicq_job *jobs[IN_FLIGHT];
	size_t sent = 0;

	for (size_t done = 0; done < times; done++) {
		for (; sent < times && sent < done + IN_FLIGHT; sent++)
			check(atomicq_queue_submit(context->queue, round, NULL,
						   &jobs[sent % IN_FLIGHT]));
		finish(context, jobs[done % IN_FLIGHT]);
	}
}

/*
 * A node's label is a node of its component, never above itself. In a round, the
 * two labels of each edge offer themselves to each other, and then each node takes
 * its label's label. When nothing changes, every label is its component's least node.
 */
static uint32_t *find_components(struct context *context, const struct graph *graph)
{
	size_t node_bytes = graph->nodes * sizeof(uint32_t);
	size_t edge_bytes = graph->edges * sizeof(uint32_t);
	uint32_t *label = allocate(node_bytes, 1), *before = allocate(node_bytes, 1);
	struct atomicq_buffer *labels, *tails, *heads, *jumps;
	struct atomicq_cmdbuf *round;

	for (size_t n = 0; n < graph->nodes; n++)
		label[n] = n;
	labels = new_buffer(context->device, context->memory, node_bytes, label);
	tails = new_buffer(context->device, ATOMICQ_MEMORY_LOCAL, edge_bytes, NULL);
	heads = new_buffer(context->device, ATOMICQ_MEMORY_LOCAL, edge_bytes, NULL);
	jumps = new_buffer(context->device, ATOMICQ_MEMORY_LOCAL, node_bytes, NULL);

	check(atomicq_cmdbuf_create(context->device, &round));
	gather(round, tails, labels, context->from, graph->edges);
	gather(round, heads, labels, context->to, graph->edges);
	scatter(round, ATOMICQ_OP_MIN, ATOMICQ_U32, labels, tails, heads);
	scatter(round, ATOMICQ_OP_MIN, ATOMICQ_U32, labels, heads, tails);
	gather(round, jumps, labels, labels, graph->nodes);
	scatter(round, ATOMICQ_OP_MIN, ATOMICQ_U32, labels, NULL, jumps);

	do {
		memcpy(before, label, node_bytes);
		run(context, round, 1);
		check(atomicq_buffer_read(labels, 0, label, node_bytes));
	} while (memcmp(before, label, node_bytes) != 0);

	atomicq_cmdbuf_destroy(round);
	atomicq_buffer_destroy(jumps);
	atomicq_buffer_destroy(heads);
	atomicq_buffer_destroy(tails);
	atomicq_buffer_destroy(labels);
	free(before);
	return label;
}

static size_t largest_component(const struct graph *graph, const uint32_t *label)
{
	size_t *sizes = allocate(graph->nodes, sizeof(*sizes)), largest = 0;

	for (size_t e = 0; e < graph->edges; e++)
		if (label[graph->from[e]] != label[graph->to[e]])
			errx(1, "edge %zu joins two components", e);
	for (size_t n = 0; n < graph->nodes; n++)
		if (++sizes[label[n]] > largest)
			largest = sizes[label[n]];
	free(sizes);
	return largest;
}

static float *inverse_degrees(const struct graph *graph)
{
	uint32_t *degree = allocate(graph->nodes, sizeof(*degree));
	float *inverse = allocate(graph->nodes, sizeof(*inverse));

	for (size_t e = 0; e < graph->edges; e++)
		degree[graph->from[e]]++;
	for (size_t n = 0; n < graph->nodes; n++)
		inverse[n] = degree[n] ? 1.0f / degree[n] : 0;
	free(degree);
	return inverse;
}

/* What part of its tail's rank each edge carries. */
static struct atomicq_buffer *edge_weights(struct context *context, const struct graph *graph)
{
	float *weight = allocate(graph->edges, sizeof(*weight)), *inverse = inverse_degrees(graph);
	struct atomicq_buffer *weights;

	for (size_t e = 0; e < graph->edges; e++)
		weight[e] = inverse[graph->from[e]];
	weights = new_buffer(context->device, context->memory, graph->edges * sizeof(*weight),
			     weight);
	free(inverse);
	free(weight);
	return weights;
}

static float *rank_nodes(struct context *context, const struct graph *graph, size_t rounds)
{
	const size_t node_bytes = graph->nodes * sizeof(float);
	struct atomicq_buffer *ranks, *sums, *weights = edge_weights(context, graph);
	float *rank = allocate(graph->nodes, sizeof(*rank));
	struct atomicq_cmdbuf *round;

	for (size_t n = 0; n < graph->nodes; n++)
		rank[n] = 1;
	ranks = new_buffer(context->device, context->memory, node_bytes, rank);
	sums = new_buffer(context->device, ATOMICQ_MEMORY_LOCAL, node_bytes, NULL);

	/* For each edge: sums[to] += ranks[from] * weight. A local buffer starts as zero. */
	const struct atomicq_scatter spread = {
		.op = ATOMICQ_OP_MAD,
		.type = ATOMICQ_F32,
		.count = graph->edges,
		.target = { sums },
		.index = { { context->to } },
		.operand = { { ranks }, { weights } },
		.source = { context->from },
	};
	/* For each node: ranks += sums * DAMPING. */
	const struct atomicq_scatter damp = {
		.op = ATOMICQ_OP_MAD,
		.type = ATOMICQ_F32,
		.count = graph->nodes,
		.target = { ranks },
		.operand = { { sums } },
		.constant = { [1] = atomicq_value_f32(DAMPING) },
	};

	check(atomicq_cmdbuf_create(context->device, &round));
	check(atomicq_cmdbuf_scatter(round, &spread));
	check(atomicq_cmdbuf_fill(round, ranks, 0, node_bytes, ATOMICQ_F32,
				  atomicq_value_f32(BASE_RANK)));
	check(atomicq_cmdbuf_scatter(round, &damp));

	run(context, round, rounds);
	check(atomicq_buffer_read(ranks, 0, rank, node_bytes));

	atomicq_cmdbuf_destroy(round);
	atomicq_buffer_destroy(weights);
	atomicq_buffer_destroy(sums);
	atomicq_buffer_destroy(ranks);
	return rank;
}

/* An ordered scatter promises the bits of a plain loop. Here is that loop. */
static void check_ranks(const struct graph *graph, const float *got, size_t rounds)
{
	float *rank = allocate(graph->nodes, sizeof(*rank)), *inverse = inverse_degrees(graph);
	float *share = allocate(graph->nodes, sizeof(*share));

	for (size_t n = 0; n < graph->nodes; n++)
		rank[n] = 1;
	while (rounds--) {
		for (size_t n = 0; n < graph->nodes; n++) {
			share[n] = rank[n] * inverse[n];
			rank[n] = 0;
		}
		for (size_t e = 0; e < graph->edges; e++)
			rank[graph->to[e]] += share[graph->from[e]];
		/* Two loops, so that no compiler fuses the two roundings into one. */
		for (size_t n = 0; n < graph->nodes; n++)
			rank[n] *= DAMPING;
		for (size_t n = 0; n < graph->nodes; n++)
			rank[n] += BASE_RANK;
	}
	for (size_t n = 0; n < graph->nodes; n++)
		if (got[n] != rank[n])
			errx(1, "node %" PRIu64 " has rank %a, not %a", graph->id[n], got[n],
			     rank[n]);
	free(share);
	free(inverse);
	free(rank);
}

static void print_jobs(const struct context *context, bool verbose)
{
	for (int engine = 0; engine < MAX_ENGINES; engine++)
		for (int reason = ATOMICQ_REASON_NO_ENGINE; reason < MAX_REASONS; reason++)
			verbose = verbose || context->jobs[engine][reason];

	for (int engine = 0; verbose && engine < MAX_ENGINES; engine++)
		for (int reason = 0; reason < MAX_REASONS; reason++)
			if (context->jobs[engine][reason])
				warnx("%lu jobs ran on engine %s, reason %s",
				      context->jobs[engine][reason],
				      atomicq_name(ATOMICQ_NAMES_ENGINE, engine),
				      atomicq_name(ATOMICQ_NAMES_REASON, reason));
}

static void analyse(struct context *context, const struct graph *graph, size_t rounds)
{
	size_t edge_bytes = graph->edges * sizeof(uint32_t);
	struct results results = { .edges = graph->edges, .checksum = CHECKSUM_START };
	uint32_t *label;
	float *rank;

	check(atomicq_queue_create(context->device, &context->queue));
	context->from = new_buffer(context->device, context->memory, edge_bytes, graph->from);
	context->to = new_buffer(context->device, context->memory, edge_bytes, graph->to);
	label = find_components(context, graph);
	rank = rank_nodes(context, graph, rounds);
	atomicq_buffer_destroy(context->to);
	atomicq_buffer_destroy(context->from);
	atomicq_queue_destroy(context->queue);

	results.largest_component = largest_component(graph, label);
	check_ranks(graph, rank, rounds);
	add_ranks(&results, graph->id, rank, graph->nodes);
	print_results(&results, graph->bipartite);
	free(rank);
	free(label);
}

struct options {
	struct atomicq_device_desc desc;
	enum atomicq_memory memory;
	size_t rounds;
	bool verbose;
	const char *path;
};

static void read_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "backend", required_argument, NULL, 'b' },
		{ "engine", required_argument, NULL, 'e' },
		{ "device", no_argument, NULL, 'd' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	char *end;
	int option;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) >= 0) {
		switch (option) {
		case 'b':
			options->desc.backend =
				check(atomicq_lookup(ATOMICQ_NAMES_BACKEND, optarg));
			break;
		case 'e':
			options->desc.engine = check(atomicq_lookup(ATOMICQ_NAMES_ENGINE, optarg));
			break;
		case 'd':
			options->memory = ATOMICQ_MEMORY_DEVICE;
			break;
		case 'r':
			options->rounds = strtoul(optarg, &end, 10);
			if (!isdigit((unsigned char)*optarg) || *end)
				errx(2, "--rounds takes a whole number, not '%s'", optarg);
			break;
		case 'v':
			options->verbose = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(0);
		default:
			errx(2, "try --help");
		}
	}
	if (argc - optind > 1)
		errx(2, "name one file at most; try --help");
	options->path = argv[optind];
}

int main(int argc, char **argv)
{
	struct options options = {
		.desc.needs = ATOMICQ_FEATURE_MAD,
		.memory = ATOMICQ_MEMORY_HOST,
		.rounds = 50,
	};
	struct context context = { 0 };
	struct edges edges = { .limit = SIZE_MAX };
	struct graph graph;

	read_options(argc, argv, &options);
	edges_load(&edges, options.path);
	number_nodes(&graph, &edges);
	warn_of_unused(&edges, graph.nodes);
	free(edges.ids);

	context.memory = options.memory;
	check(atomicq_device_open(&options.desc, &context.device));
	analyse(&context, &graph, options.rounds);
	print_jobs(&context, options.verbose);
	atomicq_device_close(context.device);
	graph_free(&graph);
	return 0;
}
