// Losses and the optimiser.

// Adds `parts` stacked matrices in a fixed order. A block takes `across` float4s.
KERNEL(block_size)
void add_partials(GLOBAL const float* partials, int parts, int across, int rows, int channels,
                  GLOBAL float* out, int64 out_stride) {
  LOCAL_ARRAY float4 terms[block_size];
  const int vecs = (channels + 3) / 4;
  const int64 index = block_index() * across + thread_index() % across;
  const int channel = (int)(index % vecs) * 4;
  const Float4Index vec = {index / vecs, channel, channels - channel};
  float4 sum = splat(0.0f);
  for (int part = thread_index() / across; part < parts && vec.row < rows; part += block_size / across) {
    sum = plus(sum, load_float4_at(partials, channels, (int64)part * rows + vec.row, vec));
  }
  sum = block_sum(sum, across, terms);
  if (thread_index() < across && vec.row < rows) put_float4(out, out_stride, 0, vec, sum);
}

// A thread for each row. Each block leaves a partial sum of the loss.
KERNEL(block_size)
void cross_entropy(GLOBAL const float* logits, int64 logits_stride, int rows, int classes,
                   GLOBAL const int* labels, int64 labels_stride, GLOBAL const float* class_weights,
                   GLOBAL float* gradient, int64 gradient_stride, GLOBAL float* partials) {
  LOCAL_ARRAY float4 terms[block_size];
  const int64 row = item_index();
  const int label = row < rows ? labels[row * labels_stride] : -1;
  float loss = 0.0f;
  if (is_row(label, classes)) {
    GLOBAL const float* scores = logits + row * logits_stride;
    float maximum = -INFINITY;
    for (int column = 0; column < classes; ++column) maximum = fmax(maximum, scores[column]);
    float sum = 0.0f;
    for (int column = 0; column < classes; ++column) sum += exp(scores[column] - maximum);
    const float weight = class_weights[label];
    loss = weight * (log(sum) - (scores[label] - maximum));
    for (int column = 0; column < classes && gradient; ++column) {
      gradient[row * gradient_stride + column] =
          weight * (exp(scores[column] - maximum) / sum - (column == label ? 1.0f : 0.0f));
    }
  } else if (row < rows && gradient) {
    for (int column = 0; column < classes; ++column) gradient[row * gradient_stride + column] = 0.0f;
  }
  const float4 total = block_sum(splat(loss), 1, terms);
  if (thread_index() == 0) partials[block_index()] = total.x;
}

// The same for a set of classes. Its sum has its own maximum, since beside the others it may round to 0.
KERNEL(block_size)
void set_cross_entropy(GLOBAL const float* logits, int64 logits_stride, int rows, int classes,
                       GLOBAL const int* set_of_rows, int64 set_stride, GLOBAL const float* sets,
                       int set_count, GLOBAL float* gradient, int64 gradient_stride, GLOBAL float* partials) {
  LOCAL_ARRAY float4 terms[block_size];
  const int64 row = item_index();
  const int set = row < rows ? set_of_rows[row * set_stride] : -1;
  float loss = 0.0f;
  if (is_row(set, set_count)) {
    GLOBAL const float* scores = logits + row * logits_stride;
    GLOBAL const float* members = sets + (int64)set * classes;
    float maximum = -INFINITY, set_maximum = -INFINITY, weight = 0.0f;
    for (int column = 0; column < classes; ++column) {
      maximum = fmax(maximum, scores[column]);
      if (members[column] > 0.0f) set_maximum = fmax(set_maximum, scores[column]);
      weight = fmax(weight, members[column]);
    }
    float sum = 0.0f, set_sum = 0.0f;
    for (int column = 0; column < classes; ++column) {
      sum += exp(scores[column] - maximum);
      if (members[column] > 0.0f) set_sum += exp(scores[column] - set_maximum);
    }
    loss = weight * (maximum - set_maximum + log(sum / set_sum));
    for (int column = 0; column < classes; ++column) {
      const float within = members[column] > 0.0f ? exp(scores[column] - set_maximum) / set_sum : 0.0f;
      gradient[row * gradient_stride + column] = weight * (exp(scores[column] - maximum) / sum - within);
    }
  } else if (row < rows) {
    for (int column = 0; column < classes; ++column) gradient[row * gradient_stride + column] = 0.0f;
  }
  const float4 total = block_sum(splat(loss), 1, terms);
  if (thread_index() == 0) partials[block_index()] = total.x;
}

// The two terms of the regulariser for one moved kernel point, in extents. Each has its gradient in x, y and
// z, and its value in w.
typedef struct {
  float4 fit, repulse;
} Strain;

// The value of `fit` is negative if the row is empty.
FUNCTION Strain strain_of(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, float repulse_extent, int64 row, int k) {
  const float4 moved = kernel_point_for(KERNEL_POINT_ARGUMENTS, row, k);
  const float4 per_extent = splat(1.0f / extent);
  Strain strain = {make_float4(0.0f, 0.0f, 0.0f, -1.0f), splat(0.0f)};
  for (int slot = 0; slot < width; ++slot) {
    const int support = table[row * table_stride + slot];
    if (!is_row(support, supports_count)) continue;
    const float4 edge = edge_of(EDGE_ARGUMENTS, row, support);
    const float4 step = times(difference(moved, edge), per_extent);
    const float squared = squared_length(step);
    if (is_finite(squared_length(edge)) && (strain.fit.w < 0.0f || squared < strain.fit.w)) {
      strain.fit = make_float4(2.0f * step.x, 2.0f * step.y, 2.0f * step.z, squared);
    }
  }
  for (int other = 0; other < kernel_size; ++other) {
    const float4 step =
        times(difference(moved, kernel_point_for(KERNEL_POINT_ARGUMENTS, row, other)), per_extent);
    const float gap = sqrt(squared_length(step));
    const float overlap = gap - repulse_extent;
    if (other == k || overlap >= 0.0f) continue;
    const float rate = gap > 0.0f ? 2.0f * overlap / gap : 0.0f;
    strain.repulse =
        plus(strain.repulse, make_float4(rate * step.x, rate * step.y, rate * step.z, overlap * overlap));
  }
  return strain;
}

// A thread for each kernel point of each query. A row of `partials` has a block's sums of `fit`, of `repulse`
// and of the points that have a fit.
KERNEL(block_size)
void sum_deformation(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int rows, float repulse_extent,
                     GLOBAL float* partials) {
  LOCAL_ARRAY float4 terms[block_size];
  const int64 row = item_index() / kernel_size;
  float4 sums = splat(0.0f);
  if (row < rows) {
    const Strain strain = strain_of(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, repulse_extent, row,
                                    (int)(item_index() - row * kernel_size));
    const bool empty = strain.fit.w < 0.0f;
    sums = make_float4(empty ? 0.0f : strain.fit.w, strain.repulse.w, empty ? 0.0f : 1.0f, 0.0f);
  }
  sums = block_sum(sums, 1, terms);
  if (thread_index() == 0) store_channels(partials + 3 * block_index(), 3, sums);
}

// The same threads write the gradient, and the first writes the two means.
KERNEL(block_size)
void finish_deformation(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int rows, float repulse_extent,
                        GLOBAL const float* totals, float scale, GLOBAL float* means,
                        TARGET_PARAMETERS(out)) {
  const float fitted = fmax(totals[2], 1.0f);
  const float count = fmax((float)rows * (float)kernel_size, 1.0f);
  if (item_index() == 0)
    store_channels(means, 2, make_float4(totals[0] / fitted, totals[1] / count, 0.0f, 0.0f));
  if (!out || item_index() >= (int64)rows * kernel_size) return;
  const int64 row = item_index() / kernel_size;
  const int k = (int)(item_index() - row * kernel_size);
  const Strain strain = strain_of(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, repulse_extent, row, k);
  const Float4Index offset = {row, 3 * k, 3};
  put_float4(TARGET_ARGUMENTS(out), offset,
             multiply_add(2.0f * scale / fitted, strain.fit, times(splat(scale / count), strain.repulse)));
  if (modulated && !out_adds) out[row * out_stride + 3 * kernel_size + k] = 0.0f;
}

// A thread for each value.
KERNEL(block_size)
void adam_step(float first_beta, float second_beta, float decay, float rate, float epsilon, int64 count,
               GLOBAL const float* gradient, GLOBAL float* first_moment, GLOBAL float* second_moment,
               GLOBAL float* values) {
  const int64 index = item_index();
  if (index >= count) return;
  const float flow = gradient[index];
  const float first = first_beta * first_moment[index] + (1.0f - first_beta) * flow;
  const float second = second_beta * second_moment[index] + (1.0f - second_beta) * flow * flow;
  first_moment[index] = first;
  second_moment[index] = second;
  values[index] = decay * values[index] - rate * first / (sqrt(second) + epsilon);
}
