/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The doorbells of docs/ring.md, for the model checker Spin. The module keeps up to
 * two requests in flight. Sleeps here have no timeout, so a lost wake-up leaves both
 * sides asleep, which Spin reports as an invalid end state.
 *
 * Each side's stores wait in a buffer, in order, and reach memory at any later time or
 * at a full barrier. That lets a load overtake a store, as every CPU does.
 * -DOMIT=N leaves out barrier N.
 */
#ifndef OMIT
#define OMIT 0
#endif

#define REQUESTS 3
#define DEPTH 2

#define MODULE 0
#define ENGINE 1

/* Each side has two words: how many entries it has published, and its `sleeping`. */
#define PUBLISHED(side) (2 * side)
#define SLEEPING(side) (2 * side + 1)

byte memory[4];
chan buffer[2] = [4] of { byte, byte };
bool doorbell[2];

active [2] proctype drain()
{
	byte word, value;

end:	do
	:: atomic { buffer[_pid] ? word, value -> memory[word] = value }
	od
}

inline barrier(side, number)
{
	number == OMIT || len(buffer[side]) == 0
}

/* Publishes entry @count, and rings if the other side is in a sleep not yet rung for. */
inline publish(side, count, number)
{
	buffer[side] ! PUBLISHED(side), count;
	barrier(side, number);
	seen = memory[SLEEPING((1 - side))];
	if
	:: seen && seen != woken ->
		woken = seen;
		len(buffer[side]) == 0; /* ringing comes after the stores before it */
		doorbell[1 - side] = true
	:: else
	fi
}

/* Sleeps, unless the other side has published more than @count entries. */
inline sleep(side, count, number)
{
	sleeps++;
	buffer[side] ! SLEEPING(side), sleeps;
	barrier(side, number);
	if
	:: memory[PUBLISHED((1 - side))] == count -> atomic { doorbell[side] -> doorbell[side] = false }
	:: else
	fi;
	buffer[side] ! SLEEPING(side), 0
}

active proctype module()
{
	byte sent, answered, sleeps, woken, seen;

	do
	:: answered == REQUESTS -> break
	:: sent < REQUESTS && sent - answered < DEPTH -> sent++; publish(MODULE, sent, 1)
	:: answered < sent ->
		if
		:: memory[PUBLISHED(ENGINE)] > answered -> answered++
		:: else -> sleep(MODULE, answered, 2)
		fi
	od
}

active proctype engine()
{
	byte served, sleeps, woken, seen;

	do
	:: served == REQUESTS -> break
	:: else ->
		if
		:: memory[PUBLISHED(MODULE)] > served -> served++; publish(ENGINE, served, 3)
		:: else -> sleep(ENGINE, served, 4)
		fi
	od
}
