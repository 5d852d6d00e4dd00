// SPDX-License-Identifier: MIT
/* A treap, ordered by start. tsearch() has no way to keep a summary of each subtree. */

#include "lib/base/intervals.h"

static u64 priority(const struct aq_interval *interval)
{
	u64 mixed = interval->serial * 0x9e3779b97f4a7c15ULL;

	return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ULL;
}

static bool before(const struct aq_interval *a, const struct aq_interval *b)
{
	return a->start != b->start ? a->start < b->start : a->serial < b->serial;
}

/* Either may be NULL. */
static struct aq_interval *further(struct aq_interval *a, struct aq_interval *b)
{
	if (!a || !b)
		return a ?: b;
	return (a->end != b->end ? a->end > b->end : a->serial > b->serial) ? a : b;
}

static struct aq_interval *furthest(const struct aq_interval *tree)
{
	return tree ? tree->furthest : NULL;
}

static struct aq_interval *summarize(struct aq_interval *tree)
{
	tree->furthest = further(tree, further(furthest(tree->left), furthest(tree->right)));
	return tree;
}

/* All of @low comes before all of @high. */
static struct aq_interval *join(struct aq_interval *low, struct aq_interval *high)
{
	if (!low || !high)
		return low ?: high;
	if (priority(low) > priority(high)) {
		low->right = join(low->right, high);
		return summarize(low);
	}
	high->left = join(low, high->left);
	return summarize(high);
}

/* Into what comes before @pivot, and what comes after. @pivot itself is left out. */
static void split(struct aq_interval *tree, const struct aq_interval *pivot,
		  struct aq_interval **low, struct aq_interval **high)
{
	if (!tree || tree == pivot) {
		*low = tree ? tree->left : NULL;
		*high = tree ? tree->right : NULL;
	} else if (before(tree, pivot)) {
		split(tree->right, pivot, &tree->right, high);
		*low = summarize(tree);
	} else {
		split(tree->left, pivot, low, &tree->left);
		*high = summarize(tree);
	}
}

void aq_interval_insert(struct aq_interval **root, struct aq_interval *interval)
{
	struct aq_interval *low, *high;

	interval->left = interval->right = NULL;
	split(*root, interval, &low, &high);
	*root = join(join(low, summarize(interval)), high);
}

void aq_interval_remove(struct aq_interval **root, struct aq_interval *interval)
{
	struct aq_interval *low, *high;

	split(*root, interval, &low, &high);
	*root = join(low, high);
}

struct aq_interval *aq_interval_find(struct aq_interval *root, u64 address)
{
	struct aq_interval *best = NULL;

	while (root) {
		if (root->start > address) {
			root = root->left;
			continue;
		}
		best = further(best, further(root, furthest(root->left)));
		root = root->right;
	}
	return best && address < best->end ? best : NULL;
}
