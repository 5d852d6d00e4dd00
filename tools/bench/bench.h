/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_BENCH_H
#define TOOLS_BENCH_BENCH_H

#include "tools/bench/stage.h"
#include "tools/report.h"

#define MIN_COUNT 1024
#define MAX_REPEAT 101
#define VARIANT_SIZE 24
#define SHAPE_SIZE 96
#define STRATEGY_SIZE 96

/* The target for exact f32 sums on the cpu backend, as a multiple of a plain C loop. */
#define CPU_EXACT_RATIO 0.4

/* Results that are summed up together, and their targets. A zero is none. */
struct goal {
	const char *name;
	double ratio; /* for each, as a multiple of the peer */
	double mean_ratio;
	double rate;
};

/* One figure, beside its peer's. A zero or NULL field has nothing to say. */
struct result {
	char work[48];
	char variant[VARIANT_SIZE]; /* a scatter's pattern, or the statistic */
	const char *unit;
	bool lower_is_better;
	uint64_t count;
	double value;

	const char *peer;
	uint64_t peer_count;
	double peer_value;

	const char *stricter; /* the fastest mode that promises more than this work's does */
	double stricter_value;

	const struct goal *goal;
	double target_ratio;
	double target_value;
	double bandwidth_share;
	uint64_t scratch;
	char shape[SHAPE_SIZE];
	char strategy[STRATEGY_SIZE];
	bool wrong;
};

/* A check that waits for the timing to be over, so that it can have every core. */
struct pending {
	struct evidence evidence;
	size_t result;
	bool right;
};

struct bench {
	struct site site;
	struct site cpu; /* the cpu backend, as a peer */
	struct site cuda; /* likewise, for opencl on a GPU that both reach; or with no device */
	double bandwidth; /* of a copy, in bytes read and written a second; or 0 */

	const char *works, *patterns; /* lists of globs, or NULL */
	uint64_t count; /* or 0 */
	uint64_t seed;
	unsigned int shapes;
	int repeat;
	double limit; /* in seconds, for one run */

	struct report report;
	struct result *results; /* of the suite that is running */
	size_t nr_results;
	struct pending *pending;
	size_t nr_pending;
	uint64_t pending_bytes;
	struct summary *summaries; /* of every suite so far */
	size_t nr_summaries;
	size_t nr_printed, nr_missed, nr_wrong;
};

/* main.c */

/* Whether @name matches one of the comma-separated @globs. A NULL list matches all. */
bool bench_selects(const char *globs, const char *name);
/* Not through the module, and not OpenCL on a CPU. */
bool bench_on_own_gpu(const struct bench *bench);
/* How many elements a large scatter has. */
uint64_t bench_elements(const struct bench *bench);
/* Sorts the samples, and returns the one at @fraction of the way up. */
double bench_quantile(double *samples, size_t count, double fraction);

/* results.c */

/* The result stays where it is until the next call. */
struct result *results_add(struct bench *bench, const struct result *result);
/* Takes over the evidence, which is about the last result added. */
void results_defer_check(struct bench *bench, const struct evidence *evidence);
void results_begin(struct bench *bench);
/* Checks and prints a suite's results. If @brief, a table has only the worst of them. */
void results_flush(struct bench *bench, const char *suite, bool brief);
void results_end(struct bench *bench);

/* measure.c */

struct measurement {
	struct work work;
	const struct pattern *pattern;
	uint64_t elements;
	int repeat;
	bool with_peer;
	double target_ratio;
	double target_rate;
};

/* Adds a result, unless the filters leave it out. */
void measure_scatter(struct bench *bench, const struct measurement *measurement);
/* Seconds from submit to the end of the job. */
double measure_job(struct site *site, struct atomicq_cmdbuf *cmdbuf, struct atomicq_job **job);

/* A scatter of the site's operands into its table. */
struct run {
	struct work work;
	const struct block *index;
	uint64_t count;
	uint64_t rows;
};

/* These return seconds. @strategy has STRATEGY_SIZE bytes. */
double measure_library(struct site *site, const struct run *run, char *strategy);
/* Negative if there is no such peer. */
double measure_plain(const struct site *site, const struct run *run, bool packed);
/* NULL if the site has no plain peer at all. */
const char *measure_plain_name(const struct site *site);

/* contest.c */

struct contest {
	const struct shape *shape; /* no two on one stage have the same seed */
	char name[VARIANT_SIZE];
	char description[SHAPE_SIZE];
	enum atomicq_op op;
	const struct goal *unordered, *exact; /* NULL leaves that mode out */
};

/* Adds a result for each mode, unless the filters leave it out. */
void contest_run(struct bench *bench, struct stage *stage, const struct contest *contest);

/* shapes.c, scatters.c, jobs.c and oneshot.c */

void suite_random(struct bench *bench);
void suite_uniform(struct bench *bench);
void suite_operands(struct bench *bench);
void suite_scatter(struct bench *bench);
void suite_rows(struct bench *bench);
void suite_sizes(struct bench *bench);
void suite_floor(struct bench *bench);
void suite_copy(struct bench *bench);
void suite_mixed(struct bench *bench);
void suite_latency(struct bench *bench);
void suite_idle(struct bench *bench);
void suite_oneshot(struct bench *bench);

#endif /* TOOLS_BENCH_BENCH_H */
