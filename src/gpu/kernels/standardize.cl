// What the kernels of batch and group norms share. A group has `size` adjacent channels; `moments` has a row
// of means and one of variances.

#define NORM_PARAMETERS                                                                           \
  GLOBAL const float *features, int64 features_stride, int channels, GLOBAL const float *moments, \
      int64 moments_stride, int size, float epsilon, GLOBAL const float *weight, float negative_slope
#define NORM_ARGUMENTS \
  features, features_stride, channels, moments, moments_stride, size, epsilon, weight, negative_slope

// What makes a float4 of channels standard: `(x - mean) * scale`.
typedef struct {
  float4 mean, scale;
} Standard;

FUNCTION Standard standard_of(NORM_PARAMETERS, int channel) {
  Standard standard = {splat(0.0f), splat(1.0f)};
  if (moments) {
    standard.mean = load_grouped(moments, size, channel, channels);
    const float4 spread =
        plus(load_grouped(moments + moments_stride, size, channel, channels), splat(epsilon));
    standard.scale = make_float4(1.0f / sqrt(spread.x), 1.0f / sqrt(spread.y), 1.0f / sqrt(spread.z),
                                 1.0f / sqrt(spread.w));
  }
  return standard;
}

FUNCTION float4 standardized(NORM_PARAMETERS, Standard standard, Float4Index vec) {
  return times(minus(load_float4_at(features, features_stride, vec.row, vec), standard.mean), standard.scale);
}
