/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Wraps the harness of the kernel tree that the tests are built in. Before Linux 6.9 it lacks what
 * they rely on: a teardown in the parent, a skip in a fixture's set-up, a time limit that is not a
 * constant, and the option -V, which leaves a variant out.
 */
#include_next <kselftest_harness.h>

#ifndef FIXTURE_TEARDOWN_PARENT

/* clang-format off */
#define FIXTURE_TEARDOWN_PARENT(fixture)					\
	static bool fixture##_forks = true;					\
	FIXTURE_TEARDOWN(fixture)

#undef __TEST_F_IMPL
#define __TEST_F_IMPL(fixture, test, signal, seconds)				\
	static bool fixture##_forks;						\
	static void fixture##_##test(struct __test_metadata *, FIXTURE_DATA(fixture) *, \
				     const FIXTURE_VARIANT(fixture) *);		\
	static void run_##fixture##_##test(struct __test_metadata *t,		\
					   struct __fixture_variant_metadata *variant) \
	{									\
		FIXTURE_DATA(fixture) *self = backport_share(sizeof(*self));	\
		struct __test_metadata *shared = backport_share(sizeof(*t));	\
		pid_t child;							\
										\
		*shared = *t;							\
		child = fixture##_forks ? fork() : 0;				\
		if (child) {							\
			backport_wait(shared, child);				\
		} else {							\
			if (!setjmp(shared->env)) {				\
				fixture##_setup(shared, self, variant->data);	\
				shared->setup_completed = shared->passed && !shared->skip; \
				if (shared->setup_completed)			\
					fixture##_##test(shared, self, variant->data); \
			}							\
			if (fixture##_forks)					\
				_exit(0);					\
		}								\
		if (shared->setup_completed && !setjmp(shared->env))		\
			fixture##_teardown(shared, self, variant->data);	\
		*t = *shared;							\
		t->skip &= t->passed;						\
	}									\
	static __attribute__((constructor)) void add_##fixture##_##test(void)	\
	{									\
		static struct __test_metadata object = {			\
			#test, run_##fixture##_##test, .termsig = signal	\
		};								\
										\
		backport_add(&object, &_##fixture##_fixture_object, seconds);	\
	}									\
	static void fixture##_##test(struct __test_metadata *_metadata,		\
				     FIXTURE_DATA(fixture) *self,		\
				     const FIXTURE_VARIANT(fixture) *variant)
/* clang-format on */

static inline void *backport_share(size_t size)
{
	void *memory =
		mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

static inline void backport_wait(struct __test_metadata *test, pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child || status)
		test->passed = 0;
}

static inline void backport_add(struct __test_metadata *test, struct __fixture_metadata *owner,
				int seconds)
{
	test->fixture = owner;
	test->timeout = seconds;
	__register_test(test);
}

static inline void backport_drop_variant(const char *name)
{
	for (struct __fixture_metadata *f = __fixture_list; f; f = f->next) {
		struct __fixture_variant_metadata **link = &f->variant;

		while (*link && strcmp((*link)->name, name) != 0)
			link = &(*link)->next;
		if (!*link)
			continue;
		*link = (*link)->next;
		if (!f->variant)
			f->tests = NULL;
	}
}

static inline int backport_run(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc && !strcmp(argv[i], "-V"); i += 2)
		backport_drop_variant(argv[i + 1]);
	return test_harness_run(argc, argv);
}
#define test_harness_run backport_run

#endif
