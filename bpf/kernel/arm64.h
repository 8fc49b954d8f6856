/* Tells from an arm64 instruction whether its fault is a write: no probe there sees the cause. */
#pragma once

#include "types.h"

#define instruction_is(word, mask, value) (((word) & (mask)) == (value))
#define instruction_bit(word, bit) ((word) >> (bit)&1)

/* One that loads and stores, as an atomic does, faults as a write. A CPY passes for a read. */
static __always_inline bool arm64_stores(uint32_t word)
{
	bool loads = instruction_bit(word, 22), vector = instruction_bit(word, 26);

	if (instruction_is(word, 0xffffffe0, 0xd50b7420) || /* DC ZVA */
	    instruction_is(word, 0xfe000000, 0xe4000000) || /* SVE's stores */
	    instruction_is(word, 0x3fe00c00, 0x19c00400) || /* SET */
	    instruction_is(word, 0x3fa00000, 0x08a00000) || /* CAS */
	    instruction_is(word, 0xbfa00000, 0x08200000))   /* CASP */
		return true;
	if (instruction_is(word, 0x3f200c00, 0x38200000)) /* atomics, and LDAPR among them */
		return !instruction_is(word, 0xf000, 0xc000);
	if (instruction_is(word, 0x1a000000, 0x08000000)) /* pairs, exclusives and structures */
		return !loads;
	/* One register, where bit 23 is a signed load or the width of a vector. */
	if (instruction_is(word, 0x3a000000, 0x38000000) ||
	    instruction_is(word, 0x3b200c00, 0x19000000))
		return !loads && (vector || !instruction_bit(word, 23));
	return false;
}
