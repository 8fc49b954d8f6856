/*
 * Step marks for C and C++. Copy this file into a job; there is nothing to link. MIT licence.
 *
 * A mark is a read of no bytes from a descriptor that cannot exist, which `traintrace capture`
 * recognizes. It fails at once, changes nothing, not even errno, and is safe in any thread.
 * Outside 64-bit Linux, or with TRAINTRACE_DISABLE defined, marks compile to nothing.
 */
#ifndef TRAINTRACE_H
#define TRAINTRACE_H

#if defined(__linux__) && defined(__LP64__) && !defined(TRAINTRACE_DISABLE)
#include <errno.h>
#include <sys/syscall.h>

/* Under a name of its own, since strict standard modes hide the C library's. */
extern long traintrace_private_call(long number, ...) __asm__("syscall");

static inline void traintrace_private_mark(unsigned long mark, unsigned long samples)
{
	int saved = errno;

	traintrace_private_call(SYS_pread64, -0x7474726dL, 0L, 0L,
				(samples >> 55 ? 0 : samples << 8) | mark);
	errno = saved;
}
#else
#define traintrace_private_mark(mark, samples) ((void)(samples))
#endif

/* The trainer has its batch, of this many samples: 0 if that is not known. */
static inline void traintrace_step(unsigned long samples)
{
	traintrace_private_mark(0, samples);
}

/* The trainer is about to ask for its next batch. Optional. */
static inline void traintrace_step_end(void)
{
	traintrace_private_mark(1, 0);
}

/* An epoch begins. Optional. */
static inline void traintrace_epoch(void)
{
	traintrace_private_mark(2, 0);
}

#endif
