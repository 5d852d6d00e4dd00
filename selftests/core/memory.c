// SPDX-License-Identifier: GPL-2.0-only
/* What the cpu executor allocates, and what it will wrap. */
#include <kselftest_harness.h>
#include <sys/mman.h>

#include "lib/cpu/memory.h"

TEST(allocations_are_zeroed_and_aligned)
{
	static const u64 sizes[] = { 0, 1, 17, 4096, (1 << 20) - 1, 1 << 20, 64ULL << 30 };

	for (size_t n = 0; n < 2 * AQ_COUNT(sizes); n++) {
		u64 size = sizes[n / 2];
		u8 *memory = aq_cpu_alloc(size);

		ASSERT_NE(NULL, memory);
		EXPECT_EQ(0, aq_address(memory) % 16);
		if (size) {
			EXPECT_EQ(0, memory[0] | memory[size - 1]);
			memory[0] = memory[size - 1] = 1;
		}
		aq_cpu_free(memory, size);
	}
	EXPECT_EQ(NULL, aq_cpu_alloc(1ULL << 62));
	EXPECT_EQ(NULL, aq_cpu_alloc(~0ULL));
}

static bool refused(const void *memory, u64 size, const char *cause)
{
	struct aq_error error;

	return aq_cpu_check_range(memory, size, true, &error) == -EINVAL &&
	       strstr(error.text, cause);
}

TEST(every_page_of_a_range_counts)
{
	size_t page = sysconf(_SC_PAGESIZE);
	u8 *pages =
		mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct aq_error error;

	ASSERT_NE(MAP_FAILED, pages);
	/* Three mappings that touch. */
	ASSERT_EQ(0, madvise(pages + page, page, MADV_DONTDUMP));
	EXPECT_EQ(0, aq_cpu_check_range(pages + 1, 3 * page - 1, true, &error));

	ASSERT_EQ(0, mprotect(pages + page, page, PROT_READ));
	EXPECT_TRUE(refused(pages, 3 * page, "read-only"));
	ASSERT_EQ(0, mprotect(pages + page, page, PROT_NONE));
	EXPECT_TRUE(refused(pages, page + 1, "cannot be read"));
	EXPECT_EQ(0, aq_cpu_check_range(pages, page, true, &error));
	EXPECT_EQ(0, aq_cpu_check_range(pages + 2 * page, page, true, &error));
	ASSERT_EQ(0, munmap(pages + page, page));
	EXPECT_TRUE(refused(pages, 3 * page, "not mapped"));

	EXPECT_TRUE(refused(NULL, 1, "NULL"));
	EXPECT_TRUE(refused(pages, ~0ULL, "end of memory"));
}

TEST_HARNESS_MAIN
