// SPDX-License-Identifier: GPL-2.0-only
/* Buffers of each kind, and the three address spaces: global, local and generic. */
#include <kselftest_harness.h>

#include "lib/objects.h"

ON_EVERY_PATH(buffer);

static bool all_bytes_are(const uint8_t *bytes, uint64_t size, uint8_t value)
{
	return !size || (bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1));
}

TEST_F(buffer, starts_zeroed_even_in_used_memory)
{
	static const uint64_t sizes[] = { 0, 17, 4096, 70001 };
	static uint8_t bytes[70001];

	for (unsigned int n = 0; n < 4 * ARRAY_SIZE(sizes); n++) {
		const uint64_t size = sizes[n / 4];
		struct atomicq_buffer *buffer = new_buffer(self->rig.device, n / 2 % 2, size);

		EXPECT_EQ(size, atomicq_buffer_size(buffer));
		MUST(atomicq_buffer_read(buffer, 0, bytes, size));
		EXPECT_TRUE(all_bytes_are(bytes, size, 0));
		memset(bytes, 0xa5, size);
		MUST(atomicq_buffer_write(buffer, 0, bytes, size));
		destroy_tracked();
	}
}

TEST_F(buffer, reads_and_writes_any_range)
{
	struct rng rng = { test_seed() };
	uint8_t shadow[9000], bytes[sizeof(shadow)];

	for (enum atomicq_memory memory = 0; memory <= ATOMICQ_MEMORY_DEVICE; memory++) {
		struct atomicq_buffer *buffer =
			new_buffer(self->rig.device, memory, sizeof(shadow));

		memset(shadow, 0, sizeof(shadow));
		for (unsigned int round = 0; round < 16; round++) {
			uint64_t offset = rng_below(&rng, sizeof(shadow));
			uint64_t size = rng_below(&rng, sizeof(shadow) - offset + 1);

			if (round % 2) {
				MUST(atomicq_buffer_read(buffer, offset, bytes, size));
				ASSERT_EQ(0, memcmp(bytes, shadow + offset, size));
			} else {
				rng_fill(&rng, shadow + offset, size);
				MUST(atomicq_buffer_write(buffer, offset, shadow + offset, size));
			}
		}
		EXPECT_FAILS(-EINVAL, "past",
			     atomicq_buffer_write(buffer, 1, bytes, sizeof(bytes)));
		EXPECT_FAILS(-EINVAL, "past", atomicq_buffer_read(buffer, 9001, bytes, 0));
		EXPECT_FAILS(-EINVAL, "past", atomicq_buffer_read(buffer, -1, bytes, 2));
		MUST(atomicq_buffer_read(buffer, 0, bytes, sizeof(bytes)));
		EXPECT_EQ(0, memcmp(bytes, shadow, sizeof(bytes)));
	}
}

TEST_F(buffer, reads_and_writes_wait_their_turn)
{
	const uint64_t count = slow_enough(&self->rig);

	for (enum atomicq_memory memory = 0; memory <= ATOMICQ_MEMORY_DEVICE; memory++) {
		struct atomicq_buffer *buffer = new_buffer(self->rig.device, memory, 16);
		struct atomicq_cmdbuf *cmdbuf = slow_count(self->rig.device, buffer, count);
		struct atomicq_job *job;

		new_job(self->rig.queue, cmdbuf, NULL);
		EXPECT_EQ(count, read_word(buffer, 0));
		job = new_job(self->rig.queue, cmdbuf, NULL);
		write_word(buffer, 0, 5);
		EXPECT_EQ(0, rig_wait(&self->rig, job, NULL));
		EXPECT_EQ(5, read_word(buffer, 0));
	}
}

TEST_F(buffer, only_host_memory_maps)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *host = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	uint64_t *word = mapping_of(host);
	void *map;

	EXPECT_EQ((void *)word, mapping_of(host));
	*word = 40;
	EXPECT_EQ(0, rig_run(&self->rig, one_word_op(device, ATOMICQ_OP_ADD, host, 2), NULL));
	EXPECT_EQ(42, *word);

	for (int memory = ATOMICQ_MEMORY_DEVICE; memory <= ATOMICQ_MEMORY_LOCAL; memory++) {
		EXPECT_FAILS(-EINVAL, "only host memory",
			     atomicq_buffer_map(new_buffer(device, memory, 8), &map));
	}
}

TEST_F(buffer, impossible_ones_are_refused)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer;

	EXPECT_FAILS(-EINVAL, "unknown kind", atomicq_buffer_create(device, 3, 8, &buffer));
	for (enum atomicq_memory memory = 0; memory <= ATOMICQ_MEMORY_DEVICE; memory++) {
		EXPECT_FAILS(-E2BIG, "limit", atomicq_buffer_create(device, memory, -1, &buffer));
		EXPECT_FAILS(rig_is_kernel(&self->rig) ? -ENOSPC : -ENOMEM, "",
			     atomicq_buffer_create(device, memory, 1ULL << 60, &buffer));
		EXPECT_NULL(buffer);
		EXPECT_EQ(0, read_word(new_buffer(device, memory, 8), 0));
	}
}

TEST_F(buffer, local_memory_is_each_jobs_own)
{
	static const uint64_t sizes[] = { 8, 4096, 1 << 18 };
	struct atomicq_device *device = self->rig.device;
	uint64_t word = 0;

	for (size_t n = 0; n < ARRAY_SIZE(sizes); n++) {
		struct atomicq_buffer *one = new_buffer(device, ATOMICQ_MEMORY_LOCAL, sizes[n]);
		struct atomicq_buffer *other = new_buffer(device, ATOMICQ_MEMORY_LOCAL, sizes[n]);
		struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);
		const uint64_t last = sizes[n] - 8;
		struct atomicq_job *jobs[4];

		word_op(cmdbuf, ATOMICQ_OP_ADD, one, last, 7);
		word_op(cmdbuf, ATOMICQ_OP_ADD, other, last, 9);
		word_op(cmdbuf, ATOMICQ_OP_LOAD, one, last, 0);
		MUST(atomicq_cmdbuf_fill(cmdbuf, one, 0, sizes[n], ATOMICQ_U8, bits(0xff)));
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
			jobs[i] =
				new_job(i % 2 ? new_queue(device) : self->rig.queue, cmdbuf, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
			EXPECT_EQ(0, rig_wait(&self->rig, jobs[i], NULL));
			EXPECT_EQ(0, old_word(jobs[i], 0));
			EXPECT_EQ(0, old_word(jobs[i], 1));
			EXPECT_EQ(7, old_word(jobs[i], 2));
		}
		EXPECT_FAILS(-EINVAL, "local", atomicq_buffer_read(one, 0, &word, 8));
		EXPECT_FAILS(-EINVAL, "local", atomicq_buffer_write(one, 0, &word, 8));
	}
}

TEST_F(buffer, a_generic_pointer_resolves)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffers[3], *found;
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);
	uint64_t *words[ARRAY_SIZE(buffers)], offset;

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = new_buffer(device, ATOMICQ_MEMORY_HOST, 40);
		words[i] = mapping_of(buffers[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		MUST(atomicq_device_resolve(device, &words[i][2 * i], &found, &offset));
		EXPECT_EQ(buffers[i], found);
		word_op(cmdbuf, ATOMICQ_OP_ADD, found, offset, i + 1);
		EXPECT_FAILS(-ENOENT, "no mapped",
			     atomicq_device_resolve(device, &words[i][5], &found, &offset));
	}
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		EXPECT_EQ(i + 1, words[i][2 * i]);
	}

	/* The command buffer keeps it alive, but it is no longer the caller's to name. */
	atomicq_buffer_destroy(untrack(buffers[0]));
	EXPECT_FAILS(-ENOENT, "no mapped",
		     atomicq_device_resolve(device, words[0], &found, &offset));
	EXPECT_FAILS(-ENOENT, "no mapped",
		     atomicq_device_resolve(device, &offset, &found, &offset));
	EXPECT_FAILS(-ENOENT, "no mapped", atomicq_device_resolve(device, NULL, &found, &offset));
}

/* A ring job stages what it names, and may copy back no more than that. */
TEST_F(buffer, bytes_that_no_command_names_stay_the_callers)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 64);
	struct atomicq_cmdbuf *cmdbuf = slow_count(device, buffer, slow_enough(&self->rig));
	volatile uint64_t *between = (uint64_t *)mapping_of(buffer) + 4;
	struct atomicq_job *job;
	uint64_t stores = 0;

	word_op(cmdbuf, ATOMICQ_OP_ADD, buffer, 56, 1);
	job = new_job(self->rig.queue, cmdbuf, NULL);
	do {
		++*between;
		stores++;
	} while (atomicq_job_wait(job, 100000, NULL) == -ETIMEDOUT);
	EXPECT_EQ(0, rig_wait(&self->rig, job, NULL));
	EXPECT_EQ(stores, *between);
}

ON_PROCESS_PATHS(wrap);

TEST_F(wrap, jobs_work_in_the_callers_memory)
{
	struct atomicq_device *device = self->rig.device;
	uint64_t words[4] = { 1, 2, 3, 4 }, offset;
	struct atomicq_buffer *middle = wrap(device, &words[1], 16), *found;
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);

	EXPECT_EQ((void *)&words[1], mapping_of(middle));
	MUST(atomicq_device_resolve(device, &words[2], &found, &offset));
	word_op(cmdbuf, ATOMICQ_OP_MUL, found, offset, 10);
	words[2] = 5;
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	atomicq_buffer_destroy(middle);
	EXPECT_EQ(0, memcmp(words, (uint64_t[]){ 1, 2, 50, 4 }, sizeof(words)));
}

TEST_F(wrap, two_wraps_of_the_same_memory_are_one)
{
	struct atomicq_device *device = self->rig.device;
	uint64_t words[3] = { 0 };
	struct atomicq_buffer *low = wrap(device, words, 16), *high = wrap(device, &words[1], 16);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);

	word_op(cmdbuf, ATOMICQ_OP_ADD, low, 8, 3);
	word_op(cmdbuf, ATOMICQ_OP_MUL, high, 0, 5);
	word_op(cmdbuf, ATOMICQ_OP_ADD, low, 8, 1);
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	EXPECT_EQ(16, words[1]);
	EXPECT_FAILS(-EINVAL, "overlaps", atomicq_cmdbuf_copy(cmdbuf, high, 0, low, 0, 16));
	atomicq_buffer_destroy(low);
	atomicq_buffer_destroy(high);
}

TEST_F(wrap, alignment_is_the_addresss_and_not_the_offsets)
{
	struct atomicq_device *device = self->rig.device;
	uint64_t words[3] = { 0 };
	struct atomicq_buffer *odd = wrap(device, (char *)words + 3, 21);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);

	word_op(cmdbuf, ATOMICQ_OP_SUB, odd, 5, 1);
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	EXPECT_EQ(0, memcmp(words, (uint64_t[]){ 0, -1, 0 }, sizeof(words)));
	EXPECT_FAILS(-EINVAL, "misaligned",
		     atomicq_cmdbuf_atomic(cmdbuf, &(struct atomicq_atomic){ .type = ATOMICQ_U64,
									     .buffer = odd }));
	atomicq_buffer_destroy(odd);
}

TEST_F(wrap, const_memory_is_read_and_never_written)
{
	static const uint32_t indices[] = { 1, 0, 1 };
	struct atomicq_device *device = self->rig.device;
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);
	struct atomicq_scatter scatter = { ATOMICQ_OP_ADD, ATOMICQ_U32, .count = 3,
					   .constant = { bits(5) } };
	struct atomicq_buffer *index;
	uint32_t sums[2] = {};

	MUST(atomicq_buffer_wrap_const(device, indices, sizeof(indices), &index));
	scatter.target.buffer = wrap(device, sums, sizeof(sums));
	scatter.index[0].buffer = index;
	MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
	MUST(atomicq_queue_run(self->rig.queue, cmdbuf, NULL));
	EXPECT_EQ(5, sums[0]);
	EXPECT_EQ(10, sums[1]);

	EXPECT_FAILS(-EINVAL, "read-only", atomicq_buffer_write(index, 0, sums, 4));
	EXPECT_FAILS(-EINVAL, "read-only",
		     atomicq_cmdbuf_fill(cmdbuf, index, 0, 4, ATOMICQ_U32, bits(0)));
	atomicq_buffer_destroy(scatter.target.buffer);
	atomicq_buffer_destroy(index);
}

TEST_F(wrap, an_empty_one_may_be_anywhere)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(self->rig.device);
	uint32_t word = 0;
	const struct atomicq_scatter scatter = {
		ATOMICQ_OP_ADD,
		ATOMICQ_U32,
		.target = { wrap(self->rig.device, (char *)&word + 1, 0) },
	};

	EXPECT_EQ(0, atomicq_cmdbuf_scatter(cmdbuf, &scatter));
	atomicq_buffer_destroy(scatter.target.buffer);
}

TEST_F(wrap, what_is_not_memory_is_refused)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer;

	ASSERT_NE(MAP_FAILED, pages);
	ASSERT_EQ(0, mprotect(pages + page, page, PROT_NONE));
	atomicq_buffer_destroy(wrap(device, pages, page));
	atomicq_buffer_destroy(wrap(device, NULL, 0));
	EXPECT_FAILS(-EINVAL, "memory at", atomicq_buffer_wrap(device, pages, page + 1, &buffer));
	EXPECT_FAILS(-EINVAL, "NULL", atomicq_buffer_wrap(device, NULL, 8, &buffer));
	ASSERT_EQ(0, munmap(pages, 2 * page));
	EXPECT_FAILS(-EINVAL, "memory at", atomicq_buffer_wrap(device, pages, 8, &buffer));
}

PATH_MAIN
