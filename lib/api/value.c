// SPDX-License-Identifier: MIT
/* Floats as values, and back. In integers, so that no mode of the FPU has a say. */

#include "core/float.h"
#include "core/names.h"
#include "lib/base/error.h"

/* The least subnormal is 2 to the minus this. */
static int least_exponent(unsigned int type)
{
	int fraction_bits = (int)aq_float_fraction_bits(type);

	return (int)(aq_float_inf(type) >> fraction_bits >> 1) - 1 + fraction_bits;
}

static u64 convert(unsigned int to, unsigned int from, u64 x)
{
	u64 sign = x & aq_type_sign(from) ? aq_type_sign(to) : 0;

	if (to == from)
		return x;
	if (aq_float_is_nan(from, x))
		return sign | aq_float_nan(to);
	if (!aq_float_is_finite(from, x))
		return sign | aq_float_inf(to);
	if (!aq_float_abs(from, x))
		return sign;
	return sign |
	       aq_float_round(to, aq_float_significand(from, x),
			      aq_float_scale(from, x) - least_exponent(from) + least_exponent(to));
}

static int check_float(enum atomicq_type type)
{
	int ret = atomicq_type_size(type);

	if (ret > 0 && !aq_type_is_float(type))
		return aq_fail(-EINVAL, "%s is no float type: its value is the integer itself",
			       aq_type_name(type));
	return ret < 0 ? ret : 0;
}

int atomicq_value_from_double(enum atomicq_type type, double number, struct atomicq_value *value)
{
	int ret = value ? check_float(type) : aq_fail_null("value");

	if (!ret)
		*value = (struct atomicq_value){ convert(type, ATOMICQ_F64,
							 atomicq_value_f64(number).lo) };
	return ret;
}

int atomicq_value_to_double(enum atomicq_type type, struct atomicq_value value, double *number)
{
	int ret = number ? check_float(type) : aq_fail_null("number");
	u64 bits;

	if (ret)
		return ret;
	bits = convert(ATOMICQ_F64, type, value.lo & aq_type_mask(type));
	memcpy(number, &bits, sizeof(bits));
	return 0;
}
