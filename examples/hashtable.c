// SPDX-License-Identifier: MIT
/*
 * Inserts a batch of keys into an open-addressed hash table. In each round every
 * key still pending tries to claim its slot with cmpswap. The losers move one slot
 * on, and try again under a mask.
 */
#include <stdbool.h>
#include <stdio.h>

#include "example.h"

#define SLOT_BITS 15
#define SLOTS (1 << SLOT_BITS)
#define KEYS 20000
#define MAX_KEY 30000 /* few enough that many keys come twice */
#define EMPTY 0

static uint32_t home_slot(uint64_t key)
{
	uint64_t state = key * key;

	return next_random(&state) >> (32 - SLOT_BITS);
}

static bool contains(const uint64_t *table, uint64_t key)
{
	for (uint32_t slot = home_slot(key); table[slot] != EMPTY; slot = (slot + 1) % SLOTS)
		if (table[slot] == key)
			return true;
	return false;
}

/* Every key must be found, and none stored twice. Returns how many are stored. */
static int verify(const uint64_t *table, const uint64_t *key)
{
	static bool seen[MAX_KEY + 1];
	int distinct = 0, stored = 0;

	for (int i = 0; i < KEYS; i++) {
		if (!contains(table, key[i]))
			errx(1, "key %d of the batch is missing", i);
		distinct += !seen[key[i]];
		seen[key[i]] = true;
	}
	for (int slot = 0; slot < SLOTS; slot++)
		stored += table[slot] != EMPTY;
	if (stored != distinct)
		errx(1, "the table holds %d keys, not %d", stored, distinct);
	return stored;
}

/* Returns the number of rounds. */
static int insert(struct atomicq_device *device, struct atomicq_buffer *table,
		  struct atomicq_buffer *keys)
{
	const struct atomicq_scatter claim = {
		.op = ATOMICQ_OP_CMPSWAP,
		.type = ATOMICQ_U64,
		.mode = ATOMICQ_MODE_UNORDERED, /* any winner will do */
		.count = KEYS,
		.target = { table },
		.index = { { new_buffer(device, ATOMICQ_MEMORY_HOST, KEYS * sizeof(uint32_t),
					NULL) } },
		.constant = { { EMPTY } },
		.operand = { [1] = { keys } },
		.old = { new_buffer(device, ATOMICQ_MEMORY_HOST, KEYS * sizeof(uint64_t), NULL) },
		.mask = { new_buffer(device, ATOMICQ_MEMORY_HOST, KEYS, NULL) },
	};
	const uint64_t *key = map(keys), *found = map(claim.old.buffer);
	uint32_t *slot = map(claim.index[0].buffer);
	uint8_t *pending = map(claim.mask.buffer);
	struct atomicq_cmdbuf *round;
	struct atomicq_queue *queue;
	int rounds = 0;

	check(atomicq_queue_create(device, &queue));
	check(atomicq_cmdbuf_create(device, &round));
	check(atomicq_cmdbuf_scatter(round, &claim));

	for (int i = 0; i < KEYS; i++) {
		slot[i] = home_slot(key[i]);
		pending[i] = 1;
	}
	for (int left = KEYS; left; rounds++) {
		check(atomicq_queue_run(queue, round, NULL));
		for (int i = 0; i < KEYS; i++) {
			if (!pending[i])
				continue;
			if (found[i] == EMPTY || found[i] == key[i]) {
				pending[i] = 0;
				left--;
			} else {
				slot[i] = (slot[i] + 1) % SLOTS;
			}
		}
	}

	atomicq_cmdbuf_destroy(round);
	atomicq_queue_destroy(queue);
	atomicq_buffer_destroy(claim.mask.buffer);
	atomicq_buffer_destroy(claim.old.buffer);
	atomicq_buffer_destroy(claim.index[0].buffer);
	return rounds;
}

int main(void)
{
	struct atomicq_buffer *table, *keys;
	struct atomicq_device *device;
	uint64_t *key, state = 1;
	int rounds;

	check(atomicq_device_open(NULL, &device));
	table = new_buffer(device, ATOMICQ_MEMORY_HOST, SLOTS * sizeof(uint64_t), NULL);
	keys = new_buffer(device, ATOMICQ_MEMORY_HOST, KEYS * sizeof(uint64_t), NULL);
	key = map(keys);
	for (int i = 0; i < KEYS; i++)
		key[i] = 1 + next_random(&state) % MAX_KEY;

	rounds = insert(device, table, keys);
	printf("%d keys, %d of them distinct, went into %d slots in %d rounds\n", KEYS,
	       verify(map(table), key), SLOTS, rounds);

	atomicq_buffer_destroy(keys);
	atomicq_buffer_destroy(table);
	atomicq_device_close(device);
	return 0;
}
