dataset:
  name: ParisLille3D
model:
  name: KPFCNN
  KP_extent: 1.0
  architecture: ['simple', 'resnetb', 'resnetb_strided', 'resnetb_deformable',
    'resnetb_deformable_strided', 'resnetb', 'nearest_upsample', 'unary', 'nearest_upsample', 'unary']
  augment_color: 1.0
  augment_noise: 0
  batch_norm_momentum: 0.98
  first_features_dim: 16
  first_subsampling_dl: 0.08
  in_radius: 1.5
  num_layers: 3
  deform_radius: 4.0
  ignored_label_inds: [0]
  in_features_dim: 4
  l_relu: 0.2
  lbl_values: [0, 1, 2, 5]
  num_classes: 3
  reduce_fc: true
