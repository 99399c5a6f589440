// Package short runs the collectives of one host whose data is short, with no schedule and no message.
//
// Each rank has a ring of slots in shared memory that only it writes. In a call, a rank that has data for others
// posts it in that call's slot, and a rank that needs data reads it from there. Nobody waits for anything else, so the
// root of a Bcast and the other ranks of a Reduce leave at once, and may get a whole ring ahead.
//
// The arena's rounds would need less memory, but each of them waits for every rank, and all ranks write its counter.
//
// Invariants:
//
//  1. All ranks make the same calls, in one order and one at a time, so they number them alike.
//  2. A post is published by storing its stamp, after all else.
//  3. A slot, or a quarter of the payload area, is written again only when every rank has finished the calls that used it.
//  4. A rank shows that it has finished a call if another may come to wait for just that: when the number is a multiple of
//     a quarter of the slots, and when the call may have used a payload area.
//  5. A rank names the one that it waits for before it may sleep, and that one wakes it after each stamp and each number shown.
//
// All works in a direct call, but for New.
package short
