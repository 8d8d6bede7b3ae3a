// What happens to a product on its way out.

// The epilogue and the output as kernel parameters. `divisors` has one count for each row.
#define OUTPUT_PARAMETERS                                                                                    \
  GLOBAL const int *divisors, GLOBAL const float *bias, GLOBAL const float *residual, int64 residual_stride, \
      int residual_count, GLOBAL const int *residual_rows, int64 residual_rows_stride, float negative_slope, \
      GLOBAL float *out, int64 out_stride, int rows, int outputs
#define OUTPUT_ARGUMENTS                                                                          \
  divisors, bias, residual, residual_stride, residual_count, residual_rows, residual_rows_stride, \
      negative_slope, out, out_stride, rows, outputs

FUNCTION float leaky_relu(float value, float negative_slope) {
  return value < 0.0f ? value * negative_slope : value;
}

FUNCTION float4 activate(float4 y, float negative_slope) {
  return make_float4(leaky_relu(y.x, negative_slope), leaky_relu(y.y, negative_slope),
                     leaky_relu(y.z, negative_slope), leaky_relu(y.w, negative_slope));
}

FUNCTION void store_outputs(int64 row, int column, float4 y, OUTPUT_PARAMETERS) {
  if (row >= rows || column >= outputs) return;
  const int left = outputs - column;
  if (divisors) y = multiply_add(1.0f / (float)divisors[row], y, splat(0.0f));
  if (bias) y = multiply_add(1.0f, load_channels(bias + column, left), y);
  if (residual) {
    const int source = residual_rows ? residual_rows[row * residual_rows_stride] : (int)row;
    if (is_row(source, residual_count)) {
      y = multiply_add(1.0f, load_channels(residual + source * residual_stride + column, left), y);
    }
  }
  store_channels(out + row * out_stride + column, left, activate(y, negative_slope));
}
