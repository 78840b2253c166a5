draw_threshold: 0.3
label_list: [background, one, two, three]
Preprocess:
- {type: NormalizeImage, mean: 0.5, std: 0.25}
- {type: Resize, target_size: [48, 96], keep_ratio: true}
- {type: PadStride, stride: 16}
