/* The method is Raffaello Giulietti's Schubfach: scale the interval that rounds to the value by a
 * power of ten, chosen so that at most one multiple of ten and at least one integer lie inside. */
#include "common/base/real.h"

#include <pthread.h>

#include "common/base/number.h"

typedef unsigned __int128 uint128;

enum { LEAST_POWER = -292, GREATEST_POWER = 324, LIMBS = 20 };

/* The leading 128 bits of each power of ten, rounded up. */
static uint128 scales[GREATEST_POWER - LEAST_POWER + 1];
static pthread_once_t scales_once = PTHREAD_ONCE_INIT;

static uint128 leading_bits_rounded_up(const uint64_t limbs[LIMBS])
{
    int top = LIMBS - 1;
    while (!limbs[top])
        top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 third = (uint128)limbs[top - 2] << shift;
    bool inexact = (uint64_t)third != 0;
    for (int i = 0; i < top - 2; i++)
        inexact |= limbs[i] != 0;
    return (((uint128)limbs[top] << 64 | limbs[top - 1]) << shift | third >> 64) + inexact;
}

/* Powers of five have the same leading bits as powers of ten, and need less room. */
static void compute_scales(void)
{
    uint64_t up[LIMBS] = {[2] = 1};
    for (int power = 0; power <= GREATEST_POWER; power++) {
        scales[power - LEAST_POWER] = leading_bits_rounded_up(up);
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) {
            carry += (uint128)up[i] * 5;
            up[i] = (uint64_t)carry;
        }
    }
    uint64_t down[LIMBS] = {[LIMBS - 1] = 1};
    for (int power = -1; power >= LEAST_POWER; power--) {
        uint128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 5) {
            rest = rest << 64 | down[i];
            down[i] = (uint64_t)(rest / 5);
        }
        scales[power - LEAST_POWER] = leading_bits_rounded_up(down);
    }
}

/* The product's integer part, made odd if there is a fraction, which keeps comparisons exact. */
static uint64_t scale_to_odd(uint128 scale, uint64_t value)
{
    uint128 product = (scale >> 64) * value + ((uint128)(uint64_t)scale * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* All three are in quarters. Picks the roundest integer within the bounds, then the nearest. */
static uint64_t pick_digits(uint64_t low, uint64_t middle, uint64_t high)
{
    uint64_t below = middle / 4, tens = below / 10 * 10;
    if (below >= 10 && (low <= 4 * tens) != (4 * (tens + 10) <= high))
        return low <= 4 * tens ? tens : tens + 10;
    if ((low <= 4 * below) != (4 * (below + 1) <= high))
        return low <= 4 * below ? below : below + 1;
    uint64_t half = 4 * below + 2;
    return below + (middle > half || (middle == half && below % 2));
}

static ALWAYS_INLINE struct decimal_form shortest(uint64_t bits, int fraction_bits,
                                                  int exponent_bits)
{
    struct decimal_form form = {
        .count = 1, .point = 1, .negative = bits >> (fraction_bits + exponent_bits)};
    uint64_t fraction = bits & ((UINT64_C(1) << fraction_bits) - 1);
    int biased = (int)(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
    if (!fraction && !biased)
        return form;
    pthread_once(&scales_once, compute_scales);

    uint64_t whole = biased ? fraction | UINT64_C(1) << fraction_bits : fraction;
    int binary = (biased ? biased : 1) - ((1 << (exponent_bits - 1)) - 1) - fraction_bits;
    bool lopsided = !fraction && biased > 1; /* the neighbour below a power of two is nearer */
    int power = (binary * 1262611 - (lopsided ? 524031 : 0)) >> 22; /* log10 of the interval */
    int shift = binary + ((-power * 1741647) >> 19) + 1;
    uint128 scale = scales[-power - LEAST_POWER];
    uint64_t open = whole % 2; /* ties round to even, so an odd value excludes its bounds */

    form.digits = pick_digits(scale_to_odd(scale, (4 * whole - 2 + lopsided) << shift) + open,
                              scale_to_odd(scale, 4 * whole << shift),
                              scale_to_odd(scale, (4 * whole + 2) << shift) - open);
    form.count = (int)count_digits(form.digits);
    form.point = form.count + power;
    if (form.digits % 10)
        return form;
    for (; form.digits % 10000 == 0; form.count -= 4)
        form.digits /= 10000;
    for (; form.digits % 10 == 0; form.count--)
        form.digits /= 10;
    return form;
}

struct decimal_form shortest_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return shortest(bits, 52, 11);
}

struct decimal_form shortest_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return shortest(bits, 23, 8);
}

static char *put_zeros(char *out, int count)
{
    memset(out, '0', (size_t)count);
    return out + count;
}

char *put_positional(char *out, struct decimal_form form)
{
    if (form.negative)
        *out++ = '-';
    if (form.point >= form.count)
        return put_zeros(put_unsigned(out, form.digits), form.point - form.count);
    if (form.point <= 0) {
        *out++ = '0';
        *out++ = '.';
        return put_unsigned(put_zeros(out, -form.point), form.digits);
    }
    /* Sixteen digits at most follow the point, and moving a fixed number is faster. */
    char *end = put_unsigned(out, form.digits), *point = out + form.point;
    memmove(point + 1, point, 16);
    *point = '.';
    return end + 1;
}

char *put_scientific(char *out, struct decimal_form form)
{
    int exponent = form.point - 1;
    form.point = 1;
    out = put_positional(out, form);
    *out++ = 'e';
    return put_signed(out, exponent);
}

char *put_real(char *out, struct decimal_form form)
{
    /* Many parsers read "-0" as the integer 0, and a long run of digits as an exact integer. */
    if (form.negative && !form.digits)
        return mempcpy(out, "-0.0", 4);
    return form.point > -6 && form.point <= 15 ? put_positional(out, form)
                                               : put_scientific(out, form);
}
