/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways that a job can travel, and a device and a queue opened on one. */
#ifndef SELFTESTS_PATH_H
#define SELFTESTS_PATH_H

#include "engine.h"
#include "cleanup.h"
#include "must.h"

enum test_path {
	PATH_CPU,
	PATH_CUDA, /* with the GPU demanded */
	PATH_OPENCL, /* likewise, with whatever device comes first */
	PATH_KERNEL_CPU, /* the module, with its own engine demanded */
	PATH_KERNEL_RING, /* the module, with the ring demanded */
	NR_PATHS
};

struct rig {
	enum test_path path;
	enum atomicq_engine engine; /* where this path's jobs run */
	bool on_gpu; /* of this process */
	struct atomicq_device *device;
	struct atomicq_queue *queue;
	char why[512]; /* what the machine lacks, if rig_open() failed */
};

/* False if the machine lacks the path. Any other trouble fails the test. */
bool rig_open(struct rig *rig, enum test_path path);
void rig_close(struct rig *rig);
/* The same after destroy_tracked(). Under AddressSanitizer, a leak then fails the test. */
void rig_teardown(struct rig *rig);

/* Starts an engine with an aperture of @size, unless one is attached. False if that needs root. */
bool rig_start_engine(uint64_t size);

/* Another device, opened as the rig's was. */
struct atomicq_device *rig_open_device(const struct rig *rig);

static inline bool rig_is_kernel(const struct rig *rig)
{
	return rig->path == PATH_KERNEL_CPU || rig->path == PATH_KERNEL_RING;
}

/*
 * These fail the test unless the job ran, and ran on the rig's engine. They
 * return 0 or -ERANGE. @status may be NULL.
 */
int rig_wait(const struct rig *rig, struct atomicq_job *job, struct atomicq_status *status);
int rig_run(const struct rig *rig, const struct atomicq_cmdbuf *cmdbuf,
	    struct atomicq_status *status);

/* Calls @run with options added that leave out the paths not in ATOMICQ_TEST_PATHS. */
int path_main(int argc, char **argv, int (*run)(int argc, char **argv));

/*
 * Defines a fixture with a variant for each path. Its tests find a struct rig
 * in self->rig. The program ends with PATH_MAIN in place of TEST_HARNESS_MAIN.
 */
/* clang-format off */
#define PATH_FIXTURE(name)							\
	FIXTURE(name) { struct rig rig; };					\
	FIXTURE_VARIANT(name) { enum test_path path; };				\
	FIXTURE_SETUP(name)							\
	{									\
		if (!rig_open(&self->rig, variant->path))			\
			TEST_SKIP(return, "%s", self->rig.why);			\
	}									\
	FIXTURE_TEARDOWN(name) { rig_teardown(&self->rig); }

#define PATH_VARIANTS_IN_PROCESS(name)						\
	FIXTURE_VARIANT_ADD(name, cpu) { PATH_CPU };				\
	FIXTURE_VARIANT_ADD(name, cuda) { PATH_CUDA };				\
	FIXTURE_VARIANT_ADD(name, opencl) { PATH_OPENCL }

#define PATH_VARIANTS_KERNEL(name)						\
	FIXTURE_VARIANT_ADD(name, kernel_cpu) { PATH_KERNEL_CPU };		\
	FIXTURE_VARIANT_ADD(name, kernel_ring) { PATH_KERNEL_RING }

#define ON_EVERY_PATH(name)							\
	PATH_FIXTURE(name)							\
	PATH_VARIANTS_IN_PROCESS(name);						\
	PATH_VARIANTS_KERNEL(name)

/* For what only some paths have, so that the others do not count it as skipped. */
#define ON_PROCESS_PATHS(name) PATH_FIXTURE(name) PATH_VARIANTS_IN_PROCESS(name)
#define ON_KERNEL_PATHS(name) PATH_FIXTURE(name) PATH_VARIANTS_KERNEL(name)
#define ON_ONE_PATH(name, variant, path)					\
	PATH_FIXTURE(name) FIXTURE_VARIANT_ADD(name, variant) { path }

#define PATH_MAIN								\
	int main(int argc, char **argv) { return path_main(argc, argv, test_harness_run); }
/* clang-format on */

#endif /* SELFTESTS_PATH_H */
