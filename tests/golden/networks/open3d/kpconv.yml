dataset:
  name: S3DIS
model:
  name: KPFCNN
  ckpt_path: # none
  architecture:
  - simple
  - resnetb
  - resnetb_strided
  - resnetb
  - resnetb_strided
  - resnetb
  - nearest_upsample
  - unary
  - nearest_upsample
  - unary
  augment_color: 1.0
  augment_noise: 0
  batch_norm_momentum: 0.98
  first_features_dim: 16
  first_subsampling_dl: 0.08
  in_radius: 1.5
  num_layers: 3
  ignored_label_inds: []
  in_features_dim: 5
  lbl_values: [0, 1, 2, 3]
  num_classes: 4
  t_normalize:
    method: linear
    normalize_points: False
    feat_bias: 128
    feat_scale: 255
