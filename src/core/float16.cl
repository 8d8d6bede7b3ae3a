// The 16-bit types. This text is C++, CUDA and OpenCL C, and no step needs a subnormal float.

FUNCTION float widen_bfloat16(uint bits) { return bits_float(bits << 16); }

FUNCTION float widen_float16(uint bits) {
  const uint magnitude = bits & 0x7fff;
  const uint wide = magnitude < 0x400     ? float_bits((float)magnitude * 0x1p-24f)
                    : magnitude >= 0x7c00 ? magnitude << 13 | 0x7f800000
                                          : (magnitude << 13) + (112 << 23);
  return bits_float(wide | (bits & 0x8000) << 16);
}

// To the nearest, and on a tie to even.
FUNCTION uint drop_bits(uint bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

FUNCTION uint with_sign_or_nan(uint narrow, uint wide) {
  return (wide & 0x7fffffff) > 0x7f800000 ? 0x7fff : narrow | wide >> 31 << 15;
}

FUNCTION uint narrow_to_bfloat16(float value) {
  return with_sign_or_nan(drop_bits(float_bits(value) & 0x7fffffff, 16), float_bits(value));
}

FUNCTION uint narrow_to_float16(float value) {
  const uint magnitude = float_bits(value) & 0x7fffffff;
  // Beside a half, the last place of a float is float16's smallest step.
  const uint subnormal = float_bits(bits_float(magnitude) + 0.5f) - float_bits(0.5f);
  const uint normal = magnitude >= 143 << 23 ? 0x7c00 : drop_bits(magnitude - (112 << 23), 13);
  return with_sign_or_nan(magnitude < 113 << 23 ? subnormal : normal, float_bits(value));
}
