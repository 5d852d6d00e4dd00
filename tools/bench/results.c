// SPDX-License-Identifier: MIT
/* Collects a suite's results, runs their checks, and prints them as a table or as JSON. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/bench/bench.h"

#define MAX_PENDING_BYTES (UINT64_C(4) << 30)
#define BRIEF_LINES 10
/* A ratio of 1 means level, within this. */
#define LEVEL 0.95

/* A mode that promises less may be 10% slower than one that promises more. */
static const struct goal never_slower = { "unordered, against ordered and exact", 1 / 1.1 };

/* The results of one suite that have the same goal: their ratios, or rates if it is one. */
struct summary {
	const char *suite;
	const struct goal *goal;
	size_t count, nr_missed;
	double sum_of_logs;
	double worst;
	struct result worst_result;
};

struct result *results_add(struct bench *bench, const struct result *result)
{
	bench->results = cli_grow(bench->results, bench->nr_results, sizeof(*result));
	bench->results[bench->nr_results] = *result;
	return &bench->results[bench->nr_results++];
}

static void check_one(void *context, uint64_t first, uint64_t end)
{
	struct pending *pending = (struct pending *)context + first;

	pending->right = evidence_check(&pending->evidence);
	free(pending->evidence.table);
	free(pending->evidence.old);
}

static void run_checks(struct bench *bench)
{
	parallel_for(bench->nr_pending, 1, check_one, bench->pending);
	for (size_t i = 0; i < bench->nr_pending; i++)
		bench->results[bench->pending[i].result].wrong |= !bench->pending[i].right;
	free(bench->pending);
	bench->pending = NULL;
	bench->nr_pending = 0;
	bench->pending_bytes = 0;
}

void results_defer_check(struct bench *bench, const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	const struct work *work = &evidence->work;

	bench->pending = cli_grow(bench->pending, bench->nr_pending, sizeof(*bench->pending));
	bench->pending[bench->nr_pending++] = (struct pending){ *evidence, bench->nr_results - 1 };
	bench->pending_bytes += (sample->nr_slots + (work->old ? sample->nr_positions : 0)) *
				work->row * atomicq_type_size(work->type);
	if (bench->pending_bytes > (bench->site.gpu ? MAX_PENDING_BYTES : MAX_PENDING_BYTES / 64))
		run_checks(bench);
}

/* How many times better than the peer. */
static double ratio(const struct result *result)
{
	return result->lower_is_better ? result->peer_value / result->value :
					 result->value / result->peer_value;
}

static bool missed(const struct result *result)
{
	if (result->target_ratio)
		return ratio(result) < (result->target_ratio == 1 ? LEVEL : result->target_ratio);
	if (result->target_value && result->lower_is_better)
		return result->value > result->target_value;
	return result->value < result->target_value;
}

static bool slower_than_stricter(const struct result *result)
{
	return result->value < result->stricter_value * never_slower.ratio;
}

static void summarise(struct bench *bench, const char *suite, const struct goal *goal,
		      const struct result *result, double figure)
{
	struct summary *summary;
	size_t n = 0;

	while (n < bench->nr_summaries &&
	       (bench->summaries[n].suite != suite || bench->summaries[n].goal != goal))
		n++;
	if (n == bench->nr_summaries) {
		bench->summaries =
			cli_grow(bench->summaries, bench->nr_summaries++, sizeof(*summary));
		bench->summaries[n] = (struct summary){ suite, goal, .worst = INFINITY };
	}
	summary = &bench->summaries[n];
	summary->count++;
	summary->nr_missed += figure < (goal->rate ?: goal->ratio);
	summary->sum_of_logs += log(figure);
	if (figure < summary->worst) {
		summary->worst = figure;
		summary->worst_result = *result;
	}
}

static void account(struct bench *bench, const char *suite, const struct result *result)
{
	const struct goal *goal = result->goal;

	if (goal && (goal->rate || (goal->ratio && result->peer)))
		summarise(bench, suite, goal, result, goal->rate ? result->value : ratio(result));
	if (result->stricter)
		summarise(bench, suite, &never_slower, result,
			  result->value / result->stricter_value);
	bench->nr_missed += missed(result) || slower_than_stricter(result);
	bench->nr_wrong += result->wrong;
}

static void print_json(struct report *report, const char *suite, const struct result *result)
{
	report_open(report, NULL, '{');
	report_string(report, "suite", suite);
	report_string(report, "work", result->work);
	report_string(report, "case", result->variant);
	if (*result->shape)
		report_string(report, "shape", result->shape);
	report_u64(report, "count", result->count);
	report_double(report, "value", result->value);
	report_string(report, "unit", result->unit);
	if (result->peer) {
		report_string(report, "peer", result->peer);
		report_u64(report, "peer_count", result->peer_count);
		report_double(report, "peer_value", result->peer_value);
		report_double(report, "ratio", ratio(result));
	}
	if (result->stricter) {
		report_string(report, "stricter_mode", result->stricter);
		report_double(report, "stricter_value", result->stricter_value);
	}
	if (result->target_ratio)
		report_double(report, "target_ratio", result->target_ratio);
	if (result->target_value)
		report_double(report, "target_value", result->target_value);
	if (result->target_ratio || result->target_value)
		report_bool(report, "target_met", !missed(result));
	if (result->bandwidth_share)
		report_double(report, "bandwidth_share", result->bandwidth_share);
	if (result->scratch)
		report_u64(report, "scratch_bytes", result->scratch);
	if (*result->strategy)
		report_string(report, "strategy", result->strategy);
	report_bool(report, "correct", !result->wrong);
	report_close(report, '}');
}

struct cell {
	char text[24];
};

static struct cell count_cell(uint64_t count)
{
	struct cell cell = {};

	if (count & (count - 1) && count > 99999)
		snprintf(cell.text, sizeof(cell.text), "2^%.1f", log2(count));
	else if (count & (count - 1))
		snprintf(cell.text, sizeof(cell.text), "%" PRIu64, count);
	else if (count)
		snprintf(cell.text, sizeof(cell.text), "2^%d", __builtin_ctzll(count));
	return cell;
}

/* Three figures or more, and nothing for a zero. */
static struct cell number_cell(double number, const char *suffix)
{
	struct cell cell = {};

	if (number)
		snprintf(cell.text, sizeof(cell.text), number >= 100 ? "%.0f%s" : "%.3g%s", number,
			 suffix);
	return cell;
}

#define COLUMNS "%-26s %-11s %6s %8s %-4s %8s %7s %6s %4s"

static void print_line(const struct result *result)
{
	struct cell count = count_cell(result->count), peer_count = count_cell(result->peer_count);
	struct cell value = number_cell(result->value, "");
	struct cell peer = number_cell(result->peer_value, "");
	struct cell times = number_cell(result->peer ? ratio(result) : 0, "x");
	struct cell target = result->target_ratio ? number_cell(result->target_ratio, "x") :
						    number_cell(result->target_value, "");
	struct cell share = number_cell((int)(100 * result->bandwidth_share + 0.5), "%");

	printf(COLUMNS, result->work, result->variant, count.text, value.text, result->unit,
	       peer.text, times.text, target.text, share.text);
	printf("%s%s", result->wrong ? " WRONG" : "", missed(result) ? " MISSED" : "");
	if (slower_than_stricter(result))
		printf(" SLOWER than %s at %s", result->stricter,
		       number_cell(result->stricter_value, "").text);
	if (result->peer && result->peer_count != result->count)
		printf(" (peer at %s)", peer_count.text);
	printf("%s%s", *result->strategy ? " " : "", result->strategy);
	printf("%s%s\n", *result->shape ? "; " : "", result->shape);
}

static void print_heading(const struct bench *bench, const char *suite, bool brief)
{
	bool named = false;

	printf("\n%s", suite);
	for (size_t i = 0; i < bench->nr_results; i++) {
		const char *peer = bench->results[i].peer;
		size_t first = 0;

		while (bench->results[first].peer != peer)
			first++;
		if (peer && first == i) {
			printf("%s %s", named ? " and" : ", against", peer);
			named = true;
		}
	}
	if (brief)
		printf(": the slowest of %zu", bench->nr_results);
	printf("\n" COLUMNS "\n", "work", "case", "count", "atomicq", "", "peer", "ratio", "target",
	       "bw");
}

static int compare_values(const void *a, const void *b)
{
	const struct result *x = a, *y = b;

	return (x->value > y->value) - (x->value < y->value);
}

void results_flush(struct bench *bench, const char *suite, bool brief)
{
	if (!bench->nr_results)
		return;
	run_checks(bench);
	if (!bench->report.json) {
		print_heading(bench, suite, brief);
		if (brief)
			qsort(bench->results, bench->nr_results, sizeof(*bench->results),
			      compare_values);
	}
	for (size_t i = 0; i < bench->nr_results; i++) {
		const struct result *result = &bench->results[i];

		if (bench->report.json)
			print_json(&bench->report, suite, result);
		else if (!brief || i < BRIEF_LINES || result->wrong || missed(result))
			print_line(result);
		account(bench, suite, result);
	}
	cli_flush();
	bench->nr_printed += bench->nr_results;
	free(bench->results);
	bench->results = NULL;
	bench->nr_results = 0;
}

void results_begin(struct bench *bench)
{
	const char *backend = atomicq_name(ATOMICQ_NAMES_BACKEND, bench->site.backend);
	const char *device = atomicq_device_name(bench->site.device);
	struct report *report = &bench->report;

	if (!report->json) {
		printf("atomicq %s, backend %s, on %s; %u-bit indices\n", atomicq_version(),
		       backend, device, 8 * bench->site.index_size);
		return;
	}
	report_open(report, NULL, '{');
	report_string(report, "version", atomicq_version());
	report_string(report, "backend", backend);
	report_string(report, "device", device);
	report_u64(report, "index_bits", 8 * bench->site.index_size);
	report_open(report, "results", '[');
}

static double geometric_mean(const struct summary *summary)
{
	return exp(summary->sum_of_logs / summary->count);
}

static void print_summary_json(struct report *report, const struct summary *summary)
{
	const struct goal *goal = summary->goal;

	report_open(report, NULL, '{');
	report_string(report, "suite", summary->suite);
	report_string(report, "of", goal->name);
	report_u64(report, "results", summary->count);
	report_u64(report, "missed", summary->nr_missed);
	report_string(report, "unit", goal->rate ? summary->worst_result.unit : "ratio");
	report_double(report, "worst", summary->worst);
	report_string(report, "worst_work", summary->worst_result.work);
	report_string(report, "worst_case", summary->worst_result.variant);
	report_double(report, "target", goal->rate ?: goal->ratio);
	report_double(report, "geometric_mean", geometric_mean(summary));
	if (goal->mean_ratio)
		report_double(report, "target_mean", goal->mean_ratio);
	report_close(report, '}');
}

#define SUMMARY_COLUMNS "%-8s %-36s %9s %7s %7s %7s %6s"

static void print_summary(const struct summary *summary)
{
	const struct goal *goal = summary->goal;
	const char *suffix = goal->rate ? "" : "x";
	struct cell missed;

	snprintf(missed.text, sizeof(missed.text), "%zu/%zu", summary->nr_missed, summary->count);
	printf(SUMMARY_COLUMNS " %s %s\n", summary->suite, goal->name, missed.text,
	       number_cell(summary->worst, suffix).text,
	       number_cell(goal->rate ?: goal->ratio, suffix).text,
	       number_cell(geometric_mean(summary), suffix).text,
	       number_cell(goal->mean_ratio, suffix).text, summary->worst_result.work,
	       summary->worst_result.variant);
}

static void print_summaries(struct bench *bench)
{
	if (bench->report.json)
		report_open(&bench->report, "summaries", '[');
	else if (bench->nr_summaries)
		printf("\n" SUMMARY_COLUMNS " the worst\n", "suite", "results", "missed", "worst",
		       "target", "geomean", "target");
	for (size_t i = 0; i < bench->nr_summaries; i++) {
		const struct summary *summary = &bench->summaries[i];

		if (bench->report.json)
			print_summary_json(&bench->report, summary);
		else
			print_summary(summary);
		bench->nr_missed += geometric_mean(summary) < summary->goal->mean_ratio;
	}
	if (bench->report.json)
		report_close(&bench->report, ']');
	free(bench->summaries);
}

void results_end(struct bench *bench)
{
	if (bench->report.json) {
		report_close(&bench->report, ']');
		print_summaries(bench);
		report_close(&bench->report, '}');
	} else {
		print_summaries(bench);
		printf("\n%zu results, %zu wrong, %zu short of their targets\n", bench->nr_printed,
		       bench->nr_wrong, bench->nr_missed);
	}
}
