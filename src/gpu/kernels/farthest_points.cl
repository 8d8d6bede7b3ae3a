// Farthest-point sampling, with a block for each cloud. A point's gap is its squared distance to the nearest
// sample, or negative once it cannot be taken. Each thread owns some stretches of the tree's entries, and
// visits only those whose box is nearer to the new sample than their widest gap.

// The highest bid wins: the widest gap, then the lowest row. 0 is no bid.
FUNCTION uint64 bid_of(uint gap_bits, float4 entry) { return (uint64)gap_bits << 32 | ~float_bits(entry.w); }
FUNCTION int bidder_of(uint64 bid) { return (int)~(uint)bid; }

FUNCTION uint64 open_stretch(GLOBAL const float4* entries, int begin, int end, int first_row,
                             GLOBAL float* gaps) {
  uint64 best = 0;
  for (int position = begin; position < end; ++position) {
    const float4 entry = entries[position];
    const bool open = is_finite(entry.x);
    gaps[position] = open ? INFINITY : -1.0f;
    const uint outbids = (int)float_bits(entry.w) == first_row ? 1 : 0;
    if (open) best = max(best, bid_of(float_bits(INFINITY) + outbids, entry));
  }
  return best;
}

FUNCTION uint64 narrow_stretch(GLOBAL const float4* entries, int begin, int end, float4 sample, int row,
                               GLOBAL float* gaps) {
  uint64 best = 0;
  for (int position = begin; position < end; ++position) {
    const float4 entry = entries[position];
    const float squared = (int)float_bits(entry.w) == row ? -1.0f : squared_length(difference(entry, sample));
    const float gap = squared < gaps[position] ? squared : gaps[position];
    gaps[position] = gap;
    if (gap >= 0.0f) best = max(best, bid_of(float_bits(gap), entry));
  }
  return best;
}

enum { bid_teams = 16 };

// Takes each cloud's samples from `done` on, up to `maximum` of them. `plan` has each cloud's first sample,
// and where its samples begin and end in `out`. Gaps, boxes and bids last from one launch to the next.
KERNEL(block_size)
void take_farthest(BATCH_PARAMETERS(points), GLOBAL const float4* entries, GLOBAL const int* plan, int done,
                   int maximum, GLOBAL float* gaps, GLOBAL Box* all_boxes, GLOBAL uint64* all_bids,
                   GLOBAL int* out, int64 out_stride) {
  LOCAL_ARRAY uint64 thread_bids[block_size];
  LOCAL_ARRAY uint64 team_bids[bid_teams];
  const int cloud = (int)block_index();
  const int first = cloud_start(points_starts, points_clouds, points_count, cloud);
  const int end = cloud_start(points_starts, points_clouds, points_count, cloud + 1);
  const int stretches = (end - first + sampling_stretch - 1) / sampling_stretch;
  GLOBAL Box* boxes = all_boxes + first / sampling_stretch + cloud;
  GLOBAL uint64* bids = all_bids + first / sampling_stretch + cloud;
  GLOBAL const int* own_plan = plan + 3 * block_index();

  uint64 best = 0;
  for (int stretch = thread_index(); stretch < stretches; stretch += block_size) {
    const int begin = first + stretch * sampling_stretch;
    if (done == 0) {
      boxes[stretch] = box_round(entries, begin, min(begin + sampling_stretch, end));
      bids[stretch] = open_stretch(entries, begin, min(begin + sampling_stretch, end), own_plan[0], gaps);
    }
    best = max(best, bids[stretch]);
  }

  const int count = min(own_plan[2] - own_plan[1] - done, maximum);
  for (int taken = 0; taken < count; ++taken) {
    thread_bids[thread_index()] = best;
    block_barrier();
    if (thread_index() < bid_teams) {
      for (int other = thread_index(); other < block_size; other += bid_teams)
        best = max(best, thread_bids[other]);
      team_bids[thread_index()] = best;
    }
    block_barrier();
    uint64 winner = 0;
    for (int team = 0; team < bid_teams; ++team) winner = max(winner, team_bids[team]);
    const int row = bidder_of(winner);
    if (thread_index() == 0) out[(own_plan[1] + done + taken) * out_stride] = row;

    best = 0;
    for (int stretch = thread_index(); stretch < stretches && row >= 0; stretch += block_size) {
      const float4 sample = load_point(points, points_stride, row);
      uint64 bid = bids[stretch];
      if (bid == winner || squared_distance_to(boxes[stretch], sample) < bits_float((uint)(bid >> 32))) {
        const int begin = first + stretch * sampling_stretch;
        bid = narrow_stretch(entries, begin, min(begin + sampling_stretch, end), sample, row, gaps);
        bids[stretch] = bid;
      }
      best = max(best, bid);
    }
  }
}
