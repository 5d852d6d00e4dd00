// SPDX-License-Identifier: MIT
/*
 * graph.c over MPI. Each process holds a run of the file's edges and a range of the nodes, and
 * every gather and scatter is collective. The processes' edges follow each other as in the
 * file, so the ordered sums have the bits of graph.c, however many processes there are.
 */
#include <getopt.h>
#include <sys/stat.h>

#include <atomicq_mpi.h>

#include "graph.h"

static const char help[] =
	"Usage: mpirun -n N graph-mpi [OPTION]... [FILE]\n"
	"Print what graph prints, with the edges and the nodes dealt over N processes.\n"
	"Each of them must be able to read FILE. With none, make a skewed graph.\n"
	"\n"
	"  --backend B   auto, cpu, cuda or kernel\n"
	"  --device      keep the graph in device buffers, not host buffers\n"
	"  --rounds N    of PageRank (default: 50)\n";

static int me, processes;

/* Every process fails alike, so one of them says why. */
#define fail_together(status, ...)          \
	do {                                \
		if (!me)                    \
			warnx(__VA_ARGS__); \
		MPI_Finalize();             \
		exit(status);               \
	} while (0)

static void check_mpi(int ret)
{
	if (ret < 0)
		fail_together(1, "%s", atomicq_mpi_last_error());
}

/* This process's share. All buffers have 32-bit elements. */
struct share {
	struct atomicq_device *device;
	struct atomicq_mpi_comm *comm;
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	enum atomicq_memory memory;

	size_t edges;
	struct atomicq_buffer *from;
	struct atomicq_buffer *to;
	size_t nodes;
	uint32_t first_node;
	uint64_t *id;
};

/* Process 0 counts the edges, and so is the one to report a bad file. Then each keeps its run. */
static void read_edges(struct edges *edges, const char *path)
{
	struct edges none = { 0 };
	struct stat file;
	uint64_t total;

	if (!me && path && (!strcmp(path, "-") || (!stat(path, &file) && !S_ISREG(file.st_mode))))
		errx(2, "%s: every process reads the file, so it must be a regular one", path);
	if (!me)
		edges_load(&none, path);
	total = none.seen;
	MPI_Bcast(&total, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);

	edges->skip = total * me / processes;
	edges->limit = total * (me + 1) / processes - edges->skip;
	edges_load(edges, path);
	if (edges->seen != total)
		errx(2, "%s: process %d sees another file than process 0", path, me);
}

/* How many of the sorted ids go to each process. Samples from all make the ranges about even. */
static void count_by_range(const struct graph *local, int *counts)
{
	uint64_t *samples = allocate((size_t)processes * processes, sizeof(*samples));
	size_t n = 0;

	for (size_t p = 0; local->nodes && p < processes; p++)
		samples[(size_t)me * processes + p] = local->id[local->nodes * p / processes];
	MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, samples, processes, MPI_UINT64_T,
		      MPI_COMM_WORLD);
	qsort(samples, (size_t)processes * processes, sizeof(*samples), compare_ids);
	for (size_t p = 0; p < processes; p++)
		for (; n < local->nodes &&
		       (p == processes - 1 || local->id[n] < samples[(p + 1) * processes]);
		     n++)
			counts[p]++;
	free(samples);
}

/* Sends the ids of the edges here to their owners, which number them. Returns those numbers. */
static uint32_t *number_globally(struct share *share, const struct graph *local)
{
	int *sent = allocate(4 * (size_t)processes, sizeof(*sent)), *sent_at = sent + processes;
	int *taken = sent_at + processes, *taken_at = taken + processes;
	uint32_t *answers, *numbers = allocate(local->nodes, sizeof(*numbers)), nodes;
	struct graph owned;
	uint64_t *asked;
	size_t count;

	count_by_range(local, sent);
	MPI_Alltoall(sent, 1, MPI_INT, taken, 1, MPI_INT, MPI_COMM_WORLD);
	for (int p = 1; p < processes; p++) {
		sent_at[p] = sent_at[p - 1] + sent[p - 1];
		taken_at[p] = taken_at[p - 1] + taken[p - 1];
	}
	count = taken_at[processes - 1] + taken[processes - 1];
	asked = allocate(count, sizeof(*asked));
	MPI_Alltoallv(local->id, sent, sent_at, MPI_UINT64_T, asked, taken, taken_at, MPI_UINT64_T,
		      MPI_COMM_WORLD);

	share->id = memcpy(allocate(count, sizeof(*asked)), asked, count * sizeof(*asked));
	share->nodes = sort_ids(share->id, count);
	nodes = share->nodes;
	MPI_Scan(&nodes, &share->first_node, 1, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
	share->first_node -= nodes;

	owned = (struct graph){ .nodes = share->nodes, .id = share->id };
	answers = allocate(count, sizeof(*answers));
	for (size_t i = 0; i < count; i++)
		answers[i] = share->first_node + node_of(&owned, asked[i]);
	MPI_Alltoallv(answers, taken, taken_at, MPI_UINT32_T, numbers, sent, sent_at, MPI_UINT32_T,
		      MPI_COMM_WORLD);
	free(answers);
	free(asked);
	free(sent);
	return numbers;
}

static struct atomicq_buffer *new_array(const struct share *share, size_t count, const void *data)
{
	return new_buffer(share->device, share->memory, count * sizeof(uint32_t), data);
}

static void read_array(struct atomicq_buffer *buffer, void *to)
{
	check(atomicq_buffer_read(buffer, 0, to, atomicq_buffer_size(buffer)));
}

static void take_edges(struct share *share, const struct edges *edges)
{
	struct graph local;
	uint32_t *numbers;

	number_nodes(&local, edges);
	numbers = number_globally(share, &local);
	for (size_t e = 0; e < local.edges; e++) {
		local.from[e] = numbers[local.from[e]];
		local.to[e] = numbers[local.to[e]];
	}
	share->edges = local.edges;
	share->from = new_array(share, local.edges, local.from);
	share->to = new_array(share, local.edges, local.to);
	free(numbers);
	graph_free(&local);
}

/*
 * Collective. For each i: table[index[i]] = op(table[index[i]], values[i]), or with no values,
 * of 1. A load puts the table's elements in `values`.
 */
static void scatter(struct share *share, enum atomicq_op op, enum atomicq_type type,
		    struct atomicq_buffer *table, struct atomicq_buffer *index,
		    struct atomicq_buffer *values)
{
	const struct atomicq_scatter command = {
		.op = op,
		.type = type,
		.count = atomicq_buffer_size(index) / sizeof(uint32_t),
		.target = { table },
		.index = { { index } },
		.operand = { { op == ATOMICQ_OP_LOAD ? NULL : values } },
		.constant = { { 1 } },
		.old = { op == ATOMICQ_OP_LOAD ? values : NULL },
	};

	check_mpi(atomicq_mpi_scatter(share->comm, &command, NULL));
}

/* For each node here: table[i] = op(table[i], values[i]), or with no values, of the constant. */
static void update(struct share *share, enum atomicq_op op, enum atomicq_type type,
		   struct atomicq_buffer *table, struct atomicq_buffer *values, float constant)
{
	struct atomicq_scatter command = {
		.op = op,
		.type = type,
		.count = share->nodes,
		.target = { table },
		.operand = { { values } },
	};

	memcpy(&command.constant[0], &constant, sizeof(constant));
	atomicq_cmdbuf_reset(share->cmdbuf);
	check(atomicq_cmdbuf_scatter(share->cmdbuf, &command));
	check(atomicq_queue_run(share->queue, share->cmdbuf, NULL));
}

/* Counts how often `index` names each node here, on any process. */
static uint32_t *count_by_node(struct share *share, struct atomicq_buffer *index)
{
	struct atomicq_buffer *table = new_array(share, share->nodes, NULL);
	uint32_t *counts = allocate(share->nodes, sizeof(*counts));

	scatter(share, ATOMICQ_OP_ADD, ATOMICQ_U32, table, index, NULL);
	read_array(table, counts);
	atomicq_buffer_destroy(table);
	return counts;
}

/* Labels the components as graph.c does. */
static uint32_t largest_component(struct share *share)
{
	uint32_t *label = allocate(share->nodes, sizeof(*label)), *sizes, largest = 0;
	uint32_t *before = allocate(share->nodes, sizeof(*before));
	struct atomicq_buffer *tails = new_array(share, share->edges, NULL);
	struct atomicq_buffer *heads = new_array(share, share->edges, NULL);
	struct atomicq_buffer *jumps = new_array(share, share->nodes, NULL), *labels;
	int changed;

	for (size_t n = 0; n < share->nodes; n++)
		label[n] = share->first_node + n;
	labels = new_array(share, share->nodes, label);
	do {
		scatter(share, ATOMICQ_OP_LOAD, ATOMICQ_U32, labels, share->from, tails);
		scatter(share, ATOMICQ_OP_LOAD, ATOMICQ_U32, labels, share->to, heads);
		scatter(share, ATOMICQ_OP_MIN, ATOMICQ_U32, labels, tails, heads);
		scatter(share, ATOMICQ_OP_MIN, ATOMICQ_U32, labels, heads, tails);
		scatter(share, ATOMICQ_OP_LOAD, ATOMICQ_U32, labels, labels, jumps);
		update(share, ATOMICQ_OP_MIN, ATOMICQ_U32, labels, jumps, 0);

		memcpy(before, label, share->nodes * sizeof(*label));
		read_array(labels, label);
		changed = memcmp(before, label, share->nodes * sizeof(*label)) != 0;
		MPI_Allreduce(MPI_IN_PLACE, &changed, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
	} while (changed);

	sizes = count_by_node(share, labels);
	for (size_t n = 0; n < share->nodes; n++)
		largest = sizes[n] > largest ? sizes[n] : largest;
	MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_UINT32_T, MPI_MAX, MPI_COMM_WORLD);

	atomicq_buffer_destroy(labels);
	atomicq_buffer_destroy(jumps);
	atomicq_buffer_destroy(heads);
	atomicq_buffer_destroy(tails);
	free(sizes);
	free(before);
	free(label);
	return largest;
}

static float *rank_nodes(struct share *share, size_t rounds)
{
	struct atomicq_buffer *flows = new_array(share, share->edges, NULL), *ranks, *inverses;
	uint32_t *degree = count_by_node(share, share->from);
	float *values = allocate(share->nodes, sizeof(*values));

	for (size_t n = 0; n < share->nodes; n++)
		values[n] = degree[n] ? 1.0f / degree[n] : 0;
	inverses = new_array(share, share->nodes, values);
	ranks = new_array(share, share->nodes, NULL);
	update(share, ATOMICQ_OP_EXCHANGE, ATOMICQ_F32, ranks, NULL, 1);

	while (rounds--) {
		update(share, ATOMICQ_OP_MUL, ATOMICQ_F32, ranks, inverses, 0);
		scatter(share, ATOMICQ_OP_LOAD, ATOMICQ_F32, ranks, share->from, flows);
		update(share, ATOMICQ_OP_EXCHANGE, ATOMICQ_F32, ranks, NULL, 0);
		scatter(share, ATOMICQ_OP_ADD, ATOMICQ_F32, ranks, share->to, flows);
		update(share, ATOMICQ_OP_MUL, ATOMICQ_F32, ranks, NULL, DAMPING);
		update(share, ATOMICQ_OP_ADD, ATOMICQ_F32, ranks, NULL, BASE_RANK);
	}
	read_array(ranks, values);

	atomicq_buffer_destroy(ranks);
	atomicq_buffer_destroy(inverses);
	atomicq_buffer_destroy(flows);
	free(degree);
	return values;
}

/* The results pass through the processes in the order of their nodes. The last one prints them. */
static void analyse(struct share *share, const struct edges *edges, size_t rounds)
{
	struct results results = { .edges = edges->seen, .checksum = CHECKSUM_START };
	float *rank;

	results.largest_component = largest_component(share);
	rank = rank_nodes(share, rounds);
	if (me)
		MPI_Recv(&results, sizeof(results), MPI_BYTE, me - 1, 0, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
	add_ranks(&results, share->id, rank, share->nodes);
	if (me < processes - 1) {
		MPI_Send(&results, sizeof(results), MPI_BYTE, me + 1, 0, MPI_COMM_WORLD);
	} else {
		warn_of_unused(edges, results.nodes);
		print_results(&results, edges->bipartite);
	}
	free(rank);
}

struct options {
	struct atomicq_device_desc desc;
	enum atomicq_memory memory;
	size_t rounds;
	const char *path;
};

static void read_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "backend", required_argument, NULL, 'b' },
		{ "device", no_argument, NULL, 'd' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option, backend;
	char *end;

	opterr = !me;
	while ((option = getopt_long(argc, argv, "h", known, NULL)) >= 0) {
		if (option == 'b') {
			backend = atomicq_lookup(ATOMICQ_NAMES_BACKEND, optarg);
			if (backend < 0)
				fail_together(2, "%s", atomicq_last_error());
			options->desc.backend = backend;
		} else if (option == 'd') {
			options->memory = ATOMICQ_MEMORY_DEVICE;
		} else if (option == 'r') {
			options->rounds = strtoul(optarg, &end, 10);
			if (!isdigit((unsigned char)*optarg) || *end)
				fail_together(2, "--rounds takes a whole number, not '%s'", optarg);
		} else if (option == 'h') {
			fputs(me ? "" : help, stdout);
			MPI_Finalize();
			exit(0);
		} else {
			fail_together(2, "try --help");
		}
	}
	if (argc - optind > 1)
		fail_together(2, "name one file at most; try --help");
	options->path = argv[optind];
}

int main(int argc, char **argv)
{
	struct options options = { .memory = ATOMICQ_MEMORY_HOST, .rounds = 50 };
	struct share share = { 0 };
	struct edges edges = { 0 };
	int threads;

	/* libatomicq may start threads, which never call MPI. */
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	MPI_Comm_size(MPI_COMM_WORLD, &processes);
	read_options(argc, argv, &options);
	read_edges(&edges, options.path);

	share.memory = options.memory;
	check(atomicq_device_open(&options.desc, &share.device));
	check(atomicq_queue_create(share.device, &share.queue));
	check(atomicq_cmdbuf_create(share.device, &share.cmdbuf));
	check_mpi(atomicq_mpi_comm_create(share.device, MPI_COMM_WORLD, NULL, &share.comm));
	take_edges(&share, &edges);
	free(edges.ids);
	analyse(&share, &edges, options.rounds);

	free(share.id);
	atomicq_buffer_destroy(share.to);
	atomicq_buffer_destroy(share.from);
	atomicq_mpi_comm_destroy(share.comm);
	atomicq_cmdbuf_destroy(share.cmdbuf);
	atomicq_queue_destroy(share.queue);
	atomicq_device_close(share.device);
	MPI_Finalize();
	return 0;
}
