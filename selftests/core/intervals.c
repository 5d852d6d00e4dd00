// SPDX-License-Identifier: GPL-2.0-only
/* The set behind atomicq_device_resolve(), against a search of every interval. */
#include <kselftest_harness.h>

#include "lib/base/intervals.h"
#include "selftests/common/rng.h"
#include "selftests/common/test.h"

#define COUNT 300

static struct aq_interval *find_slowly(struct aq_interval *all, u64 address)
{
	struct aq_interval *best = NULL;

	for (struct aq_interval *each = all; each < all + COUNT; each++) {
		if (!each->serial || address < each->start || address >= each->end)
			continue;
		if (!best || each->end > best->end ||
		    (each->end == best->end && each->serial > best->serial))
			best = each;
	}
	return best;
}

TEST(the_furthest_interval_is_found)
{
	struct aq_interval all[COUNT] = {}, *root = NULL;
	struct rng rng = { test_seed() };

	for (u64 serial = 1; serial < 50000; serial++) {
		struct aq_interval *each = &all[rng_below(&rng, COUNT)];
		const u64 start = rng_below(&rng, 1000), address = rng_below(&rng, 1100);

		if (each->serial) {
			aq_interval_remove(&root, each);
			each->serial = 0;
		} else {
			*each = (struct aq_interval){
				start, start + rng_below(&rng, rng_one_in(&rng, 30) ? 200 : 8),
				serial
			};
			aq_interval_insert(&root, each);
		}
		ASSERT_EQ(find_slowly(all, address), aq_interval_find(root, address));
	}
}

static unsigned int depth(const struct aq_interval *tree)
{
	const unsigned int left = tree ? depth(tree->left) : 0,
			   right = tree ? depth(tree->right) : 0;

	return tree ? 1 + (left > right ? left : right) : 0;
}

TEST(addresses_in_order_keep_it_shallow)
{
	static struct aq_interval all[1 << 16];
	struct aq_interval *root = NULL;

	for (u64 n = 0; n < AQ_COUNT(all); n++) {
		all[n] = (struct aq_interval){ 16 * n, 16 * n + 16, n + 1 };
		aq_interval_insert(&root, &all[n]);
	}
	EXPECT_LE(depth(root), 64);
}

TEST_HARNESS_MAIN
