// What the kernels of KPConvD and KPConvX share.

// For each entry of a table, without a stride: its nearest kernel point, or -1 if it counts for nothing, and
// that point's influence.
#define LINK_PARAMETERS GLOBAL const int *link_points, GLOBAL const float *link_influences

// A kernel point has `heads` columns of `attention`, and each serves `head_size` adjacent channels.
#define ATTENTION_PARAMETERS GLOBAL const float *attention, int64 attention_stride, int heads, int head_size
