// SPDX-License-Identifier: GPL-2.0-only
/* What the cpu executor allocates, and what it will wrap. */
#include <kselftest_harness.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/base/mappings.h"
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

	return aq_mappings_check(memory, size, true, &error) == -EINVAL &&
	       strstr(error.text, cause);
}

static bool fail_call(int number, int err)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | err),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ AQ_COUNT(filter), filter });
}

/* clang-format off */
FIXTURE(ranges) {};
/* Before Linux 6.11, an ioctl on the map fails with ENOTTY. */
FIXTURE_VARIANT(ranges) { bool old_kernel; size_t pages; };
FIXTURE_VARIANT_ADD(ranges, as_it_is) { false, 1 };
FIXTURE_VARIANT_ADD(ranges, small_on_an_old_kernel) { true, 1 };
FIXTURE_VARIANT_ADD(ranges, large_on_an_old_kernel) { true, 1024 };
FIXTURE_SETUP(ranges) { ASSERT_TRUE(!variant->old_kernel || fail_call(SYS_ioctl, ENOTTY)); }
FIXTURE_TEARDOWN(ranges) {}
/* clang-format on */

TEST_F(ranges, every_page_counts)
{
	size_t page = variant->pages * sysconf(_SC_PAGESIZE);
	u8 *pages =
		mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct aq_error error;

	ASSERT_NE(MAP_FAILED, pages);
	/* Three mappings that touch. */
	ASSERT_EQ(0, madvise(pages + page, page, MADV_DONTDUMP));
	EXPECT_EQ(0, aq_mappings_check(pages + 1, 3 * page - 1, true, &error));

	ASSERT_EQ(0, mprotect(pages + page, page, PROT_READ));
	EXPECT_TRUE(refused(pages, 3 * page, "read-only"));
	EXPECT_EQ(0, aq_mappings_check(pages, 3 * page, false, &error));
	ASSERT_EQ(0, mprotect(pages + page, page, PROT_NONE));
	EXPECT_TRUE(refused(pages, page + 1, "cannot be read"));
	EXPECT_EQ(0, aq_mappings_check(pages, page, true, &error));
	EXPECT_EQ(0, aq_mappings_check(pages + 2 * page, page, true, &error));
	ASSERT_EQ(0, munmap(pages + page, page));
	EXPECT_TRUE(refused(pages, 3 * page, "not mapped"));

	EXPECT_TRUE(refused(NULL, 1, "NULL"));
	EXPECT_TRUE(refused(pages, ~0ULL, "end of memory"));
}

TEST(with_no_descriptor_nothing_is_taken_on_trust)
{
	const size_t page = sysconf(_SC_PAGESIZE), size = 1 << 30;
	u8 *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct aq_error error;
	struct rlimit limit;

	ASSERT_EQ(0, mprotect(pages + page, page, PROT_READ));
	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &limit));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	EXPECT_EQ(0, aq_mappings_check(pages, page, true, &error));
	EXPECT_EQ(0, aq_mappings_check(pages, 3 * page, false, &error));
	EXPECT_EQ(-EINVAL, aq_mappings_check(pages, 3 * page, true, &error));
	EXPECT_EQ(-EMFILE, aq_mappings_check(pages + 2 * page, size / 2, true, &error));
	EXPECT_NE(NULL, strstr(error.text, "open files"));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
}

TEST(without_proc_read_only_memory_is_still_refused)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	u8 *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct aq_error error;

	ASSERT_EQ(0, mprotect(pages + page, page, PROT_READ));
	ASSERT_TRUE(fail_call(SYS_openat, ENOENT));
	ASSERT_EQ(NULL, fopen("/proc/thread-self/maps", "re"));
	EXPECT_EQ(0, aq_mappings_check(pages, page, true, &error));
	EXPECT_EQ(0, aq_mappings_check(pages, 2 * page, false, &error));
	EXPECT_EQ(-EINVAL, aq_mappings_check(pages, 2 * page, true, &error));
}

TEST_HARNESS_MAIN
