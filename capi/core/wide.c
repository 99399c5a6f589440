//go:build sluicecore

/* The predefined reductions on scalars that Go lacks, as right = left op right. Operands may be unaligned.
 * As in internal/coll/op, a NaN wins a comparison and integers wrap. */
#include <stdint.h>
#include <string.h>

enum { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC }; /* op.Code */

#define OPERANDS intptr_t code, const char *left, char *right, intptr_t bytes, intptr_t stride
#define EACH for (intptr_t at = 0; at < bytes; at += stride)

/* Only the first `used` bytes hold the value, so padding is never filled from the stack. */
#define ACCESS(name, T, used) \
    static inline T load_##name(const char *from) { T x; memcpy(&x, from, sizeof x); return x; } \
    static inline void store_##name(char *to, T x) { memcpy(to, &x, used); }

#define REAL(name, T) \
    static void name##_loop(OPERANDS) { \
        EACH { \
            T a = load_##name(left + at), b = load_##name(right + at); \
            store_##name(right + at, code == SUM ? a + b : code == PROD ? a * b : a != a || (code == MIN ? a < b : a > b) ? a : b); \
        } \
    }

#define COMPLEX(name, T) \
    static void complex_##name##_loop(OPERANDS) { \
        EACH { \
            T a = load_##name(left + at), b = load_##name(left + at + sizeof(T)); \
            T c = load_##name(right + at), d = load_##name(right + at + sizeof(T)); \
            store_##name(right + at, code == SUM ? a + c : a * c - b * d); \
            store_##name(right + at + sizeof(T), code == SUM ? b + d : a * d + b * c); \
        } \
    }

#define FLOAT(name, T, used) ACCESS(name, T, used) REAL(name, T) COMPLEX(name, T)

#if __LDBL_MANT_DIG__ == 64
FLOAT(extended, long double, 10)
FLOAT(quad, __float128, 16)
#else
FLOAT(extended, long double, sizeof x)
FLOAT(quad, long double, sizeof x)
#endif

#ifdef __FLT16_MAX__
FLOAT(half, _Float16, 2)
#endif

static inline float load_brain(const char *from) {
    float x = 0;
    memcpy((char *)&x + 2, from, 2);
    return x;
}

/* Rounds to the nearest, and ties to even. A NaN from these loops has nothing in its lower half. */
static inline void store_brain(char *to, float x) {
    uint32_t bits;
    memcpy(&bits, &x, 4);
    bits += 0x7fff + (bits >> 16 & 1);
    memcpy(to, (char *)&bits + 2, 2);
}

REAL(brain, float)
ACCESS(integer, unsigned __int128, 16)
ACCESS(index, int, 4)

static inline unsigned __int128 combine_integers(intptr_t code, unsigned __int128 a, unsigned __int128 b) {
    switch (code) {
    case SUM: return a + b;
    case PROD: return a * b;
    case MIN: return (__int128)a < (__int128)b ? a : b;
    case MAX: return (__int128)a > (__int128)b ? a : b;
    case LAND: return a && b;
    case LOR: return a || b;
    case LXOR: return !a != !b;
    case BAND: return a & b;
    case BOR: return a | b;
    default: return a ^ b;
    }
}

static void integer_loop(OPERANDS) {
    EACH store_integer(right + at, combine_integers(code, load_integer(left + at), load_integer(right + at)));
}

/* On MPI_LONG_DOUBLE_INT. */
static void location_loop(OPERANDS) {
    EACH {
        long double a = load_extended(left + at), b = load_extended(right + at);
        int ties = a == b || (a != a && b != b), wins = a != a || (code == MINLOC ? a < b : a > b);
        if (ties ? load_index(left + at + sizeof a) < load_index(right + at + sizeof a) : wins)
            memcpy(right + at, left + at, sizeof a + sizeof(int));
    }
}

/* Returns 0 for a scalar that this compiler lacks. They are numbered by wideScalars in package face. */
int sluice_wide_loops(intptr_t scalar, OPERANDS) {
    static void (*const loops[])(OPERANDS) = {
        [1] = extended_loop, complex_extended_loop, quad_loop, complex_quad_loop,
#ifdef __FLT16_MAX__
        half_loop, complex_half_loop,
#endif
        [7] = brain_loop, integer_loop,
    };
    if (!loops[scalar]) return 0;
    (code >= MINLOC ? location_loop : loops[scalar])(code, left, right, bytes, stride);
    return 1;
}
