// A tree of boxes over the supports, sorted by cloud and then along a Z-shaped curve. Its depth follows the
// number of points and not their density. Node n has the children 2n and 2n + 1, and the leaves are the nodes
// from 2^height on.

FUNCTION uint exponent_of(float value) { return max(float_bits(value) >> 23 & 0xffu, 1u); }

// The 24 bits of a magnitude below a larger or equal exponent, from `lowest` on, with two zeros between bits.
FUNCTION uint spread_digits(float value, uint exponent, int lowest, int count) {
  const uint size = float_bits(value) & 0x7fffffffu;
  const uint significand = size < 0x800000u ? size : (size & 0x7fffffu) | 0x800000u;
  uint bits = significand >> min(exponent - exponent_of(value), 24u) >> lowest & ((1u << count) - 1);
  bits = (bits | bits << 16) & 0x030000ffu;
  bits = (bits | bits << 8) & 0x0300f00fu;
  bits = (bits | bits << 4) & 0x030c30c3u;
  return (bits | bits << 2) & 0x09249249u;
}

// A place on the curve is a point's signs, its largest exponent and its interleaved digits. That needs no
// bounds, so an outlier coarsens nothing. The words are sorted in turn, from 0; the last is the cloud.
KERNEL(block_size)
void curve_keys(BATCH_PARAMETERS(supports), int word, GLOBAL uint* keys, GLOBAL int* order) {
  const int64 position = item_index();
  if (position >= supports_count) return;
  if (word == 0) order[position] = (int)position;
  const int row = order[position];
  if (word == curve_words) {
    keys[position] = (uint)segment_of(supports_starts, supports_clouds, row);
    return;
  }
  const float4 point = load_support(supports, supports_stride, row);
  const uint exponent = max(max(exponent_of(point.x), exponent_of(point.y)), exponent_of(point.z));
  const int lowest = word == 0 ? 0 : word == 1 ? curve_low_digits : curve_low_digits + curve_middle_digits;
  const int count = word == 0 ? curve_low_digits : word == 1 ? curve_middle_digits : curve_high_digits;
  uint key = spread_digits(point.x, exponent, lowest, count) << 2 |
             spread_digits(point.y, exponent, lowest, count) << 1 |
             spread_digits(point.z, exponent, lowest, count);
  if (word == curve_words - 1) {
    const uint signs =
        float_bits(point.x) >> 31 << 2 | float_bits(point.y) >> 31 << 1 | float_bits(point.z) >> 31;
    key |= (signs << 8 | exponent) << 3 * curve_high_digits;
  }
  keys[position] = key;
}

// Writes the supports with their rows in `w`. One that is not finite becomes NaN, and so passes no limit.
KERNEL(block_size)
void tree_entries(GLOBAL const float* supports, int64 supports_stride, int count, GLOBAL const int* order,
                  GLOBAL float4* entries) {
  if (item_index() >= count) return;
  const int row = order[item_index()];
  float4 entry = load_point(supports, supports_stride, row);
  if (!is_finite_point(entry)) entry = splat(bits_float(0x7fc00000u));
  entry.w = bits_float((uint)row);
  entries[item_index()] = entry;
}

// `low.w` holds the lowest row inside.
typedef struct {
  float4 low, high;
} Box;

FUNCTION Box empty_box(void) {
  const Box box = {make_float4(INFINITY, INFINITY, INFINITY, bits_float(0x7fffffffu)), splat(-INFINITY)};
  return box;
}

FUNCTION Box joined(Box box, float4 low, float4 high) {
  box.low = make_float4(min(box.low.x, low.x), min(box.low.y, low.y), min(box.low.z, low.z),
                        bits_float(min(float_bits(box.low.w), float_bits(low.w))));
  box.high = make_float4(max(box.high.x, high.x), max(box.high.y, high.y), max(box.high.z, high.z), 0.0f);
  return box;
}

FUNCTION Box box_round(GLOBAL const float4* entries, int64 begin, int64 end) {
  Box box = empty_box();
  for (int64 position = begin; position < end; ++position) {
    const float4 entry = entries[position];
    if (is_finite(entry.x)) box = joined(box, entry, entry);
  }
  return box;
}

FUNCTION float outside_by(float value, float low, float high) {
  return value < low ? low - value : value > high ? value - high : 0.0f;
}

// Rounding keeps order, so no point in the box is nearer.
FUNCTION float squared_distance_to(Box box, float4 point) {
  return squared_length(make_float4(outside_by(point.x, box.low.x, box.high.x),
                                    outside_by(point.y, box.low.y, box.high.y),
                                    outside_by(point.z, box.low.z, box.high.z), 0.0f));
}

// Fills the nodes from `first` up to `end`: leaves from their entries, and others from their descendants on
// the level that begins at `end`.
KERNEL(block_size)
void tree_boxes(GLOBAL const float4* entries, int count, int height, int first, int end, GLOBAL Box* boxes) {
  if (item_index() >= end - first) return;
  const int node = first + (int)item_index();
  if (node >> height != 0) {
    const int64 begin = (int64)(node - (1 << height)) * tree_leaf;
    boxes[node] = box_round(entries, begin, min(begin + tree_leaf, (int64)count));
    return;
  }
  const int levels = leading_zeros((uint)node) - leading_zeros((uint)end);
  Box box = empty_box();
  for (int below = node << levels; below < (node + 1) << levels; ++below) {
    box = joined(box, boxes[below].low, boxes[below].high);
  }
  boxes[node] = box;
}
