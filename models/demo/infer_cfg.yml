mode: paddle
arch: SSD
draw_threshold: 0.5
Preprocess:
- type: Resize
  target_size: [128, 192]
  keep_ratio: false
  interp: 1
- type: NormalizeImage
  is_scale: true
  mean: [0.5, 0.5, 0.5]
  std: [0.5, 0.5, 0.5]
- {type: Permute}
label_list: [balloon, kite, sailboat]
