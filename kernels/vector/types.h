/* Vector types of VECTOR_BYTES bytes, on which C's operators work lane by lane.
 *
 * Each instruction set's header defines VECTOR_BYTES, VECTOR_REGISTERS and VECTOR_FUSES (whether fma rounds
 * once), includes this one, and adds what the operators lack; portable.h states the contracts. */
#ifndef SPMX_KERNELS_VECTOR_TYPES_H
#define SPMX_KERNELS_VECTOR_TYPES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Kernels are specialised by inlining functions with constant arguments, and unrolling turns their arrays
 * into registers. Instrumented builds get the same results from far less code without either. */
#if defined(__SANITIZE_ADDRESS__) || defined(SPMX_COMPACT_KERNELS)
#define INLINE static __attribute__((noinline, unused))
#define UNROLL
#define UNROLL_TWICE
#else
#define INLINE static inline __attribute__((always_inline, unused))
#ifdef __clang__
/* Given a count, Clang would unroll a loop before inlining has told its length. */
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define UNROLL_TWICE _Pragma("GCC unroll 2")
#endif
#define OUTLINE static __attribute__((noinline))

typedef float vf32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vf64 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vi64 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(VECTOR_BYTES)));
/* As many 16-bit lanes, and as many bytes, as vf32 has lanes. */
typedef uint16_t vhalf __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES / 4)));

enum { WORDS = VECTOR_BYTES / 4, CACHE_LINE = 64 };

#endif
