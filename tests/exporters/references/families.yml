# Small detectors for record_models.py. Keys that start with a capital letter, and those that its layers share,
# are PaddleDetection's. The rest are ours:
#   size: the pictures' height and width. fixed: saved for that size only. cases: those that Paddle can run.
#   gains: how much the output of the layers with this in their name varies. prune, quantize: for PaddleSlim.

_parts:
  - &small {num_classes: 5, size: [128, 160]}
  - &square {num_classes: 5, size: [128, 128], fixed: true}
  - &resnet18 {depth: 18, freeze_norm: false, freeze_at: -1}
  - &resnet18_c3 {<<: *resnet18, return_idx: [1, 2, 3]}
  - &nms {name: MultiClassNMS, score_threshold: 0.05, nms_top_k: 200, keep_top_k: 40, nms_threshold: 0.5}
  - &p3_to_p7 {out_channel: 32, spatial_scales: [0.125, 0.0625, 0.03125], extra_stage: 2, has_extra_convs: true, use_c5: false}
  - &tower {feat_in: 32, feat_out: 32, num_convs: 1, norm_type: gn}
  - &pooling {resolution: 7, sampling_ratio: 0, aligned: true}
  - &rcnn
    <<: *small
    ResNet: *resnet18
    FPN: {out_channel: 32}
    RPNHead:
      anchor_generator: {anchor_sizes: [[16], [32], [64], [128], [256]], strides: [4, 8, 16, 32, 64]}
      test_proposal: {min_size: 0.0, nms_thresh: 0.7, pre_nms_top_n: 200, post_nms_top_n: 60}
    BBoxHead: {head: TwoFCHead, roi_extractor: &extractor {<<: *pooling, canonical_size: 56}, bbox_assigner: BBoxAssigner}
    TwoFCHead: {out_channel: 64}
    BBoxPostProcess: {decode: RCNNBox, nms: {<<: *nms, keep_top_k: 20}}
    gains: {rpn_rois_delta: 0.3}
  - &masks
    MaskHead: {head: MaskFeat, roi_extractor: {<<: *extractor, resolution: 14}, mask_assigner: MaskAssigner}
    MaskFeat: {num_convs: 1, out_channel: 32}
  - &cascade
    <<: *rcnn
    architecture: CascadeRCNN
    CascadeRCNN: &cascade_parts {backbone: ResNet, neck: FPN, rpn_head: RPNHead, bbox_head: CascadeHead, bbox_post_process: BBoxPostProcess}
    CascadeHead: {head: CascadeTwoFCHead, roi_extractor: *extractor, bbox_assigner: BBoxAssigner}
    CascadeTwoFCHead: {out_channel: 64}
    BBoxPostProcess: {decode: {name: RCNNBox, prior_box_var: [30.0, 30.0, 15.0, 15.0]}, nms: {<<: *nms, keep_top_k: 20}}
    cases: [one]
  - &faster
    <<: *rcnn
    architecture: FasterRCNN
    FasterRCNN: &faster_parts {backbone: ResNet, neck: FPN, rpn_head: RPNHead, bbox_head: BBoxHead, bbox_post_process: BBoxPostProcess}
  - &csp
    <<: *small
    width_mult: 0.25
    depth_mult: 0.33
    CSPResNet: {use_large_stem: true, use_alpha: true}
    CustomCSPPAN: {out_channels: [768, 384, 192], act: swish, spp: true}
  - &yolo
    <<: *square
    architecture: YOLOv3
    YOLOv3: &yolo_parts {backbone: MobileNet, neck: PPYOLOTinyFPN, yolo_head: YOLOv3Head, post_process: BBoxPostProcess}
    MobileNet: {scale: 0.25}
    PPYOLOTinyFPN: {detection_block_channels: [32, 24, 16], spp: true, drop_block: true}
    BBoxPostProcess: {decode: {name: YOLOBox, scale_x_y: 1.05}, nms: *nms}
  # Two machines round about one activation in 100,000 to different steps, so a quantised net must have few.
  - &shallow
    <<: *yolo
    size: [16, 16]
    MobileNet: {scale: 0.25, feature_maps: [3]}
    PPYOLOTinyFPN: {detection_block_channels: [8]}
    YOLOv3Head: {anchors: [[3, 4], [7, 6]], anchor_masks: [[0, 1]]}
    BBoxPostProcess: {decode: {name: YOLOBox, downsample_ratio: 4}, nms: *nms}
    cases: [one]
  - &gfl
    <<: *small
    architecture: GFL
    GFL: &gfl_parts {backbone: ResNet, neck: FPN, head: GFLHead}
    ResNet: *resnet18_c3
    FPN: *p3_to_p7
    GFLHead: {conv_feat: {name: FCOSFeat, <<: *tower}, feat_in_chan: 32, dgqp_module: DGQP, nms: *nms}
  - &pico
    <<: *square
    architecture: PicoDet
    PicoDet: &pico_parts {backbone: ESNet, neck: CSPPAN, head: PicoHead}
    ESNet: {scale: 0.75}
    CSPPAN: {out_channels: 32, num_features: 4}
    PicoHead:
      conv_feat: {name: PicoFeat, feat_in: 32, feat_out: 32, num_fpn_stride: 4, share_cls_reg: true}
      fpn_stride: [8, 16, 32, 64]
      feat_in_chan: 32
      reg_max: 7
      loss_class: VarifocalLoss
      cell_offset: 0.5
      nms: *nms
  - &transformer {num_queries: 30, nhead: 4, num_encoder_layers: 1, num_decoder_layers: 2, dim_feedforward: 64}
  - &detr
    <<: *small
    architecture: DETR
    hidden_dim: 64
    use_focal_loss: true
    ResNet: *resnet18_c3
    DETRBBoxPostProcess: {num_top_queries: 30}

faster_rcnn: *faster
cascade_rcnn: *cascade
cascade_mask_rcnn:
  <<: [*cascade, *masks]
  CascadeRCNN: {<<: *cascade_parts, mask_head: MaskHead, mask_post_process: MaskPostProcess}
mask_rcnn: &mask_rcnn
  <<: [*rcnn, *masks]
  architecture: MaskRCNN
  MaskRCNN: {<<: *faster_parts, mask_head: MaskHead, mask_post_process: MaskPostProcess}
mask_rcnn_finding_nothing:
  <<: *mask_rcnn
  BBoxPostProcess: {decode: RCNNBox, nms: {<<: *nms, score_threshold: 0.999}}
mask_rcnn_c4:
  <<: *rcnn
  architecture: MaskRCNN
  MaskRCNN: {<<: *faster_parts, neck: null, mask_head: MaskHead, mask_post_process: MaskPostProcess}
  ResNet: {depth: 18, return_idx: [2], num_stages: 3}
  Res5Head: {depth: 18}
  RPNHead: {anchor_generator: {anchor_sizes: [32, 64]}, test_proposal: {pre_nms_top_n: 200, post_nms_top_n: 20}}
  BBoxHead: {head: Res5Head, with_pool: true, roi_extractor: {resolution: 6, aligned: true}, bbox_assigner: BBoxAssigner}
  MaskHead: {head: MaskFeat, roi_extractor: {resolution: 6, aligned: true}, share_bbox_feat: true}
  MaskFeat: {num_convs: 0, out_channel: 32}
faster_rcnn_dcn:
  <<: *faster
  ResNet: {<<: *resnet18, variant: d, dcn_v2_stages: [2, 3]}
  BBoxHead: {head: XConvNormHead, roi_extractor: *extractor, bbox_assigner: BBoxAssigner}
  XConvNormHead: {num_convs: 1, conv_dim: 32, out_channel: 64}
  gains: {rpn_rois_delta: 0.3, conv_offset: 0.3}
faster_rcnn_hrnet:
  <<: *faster
  FasterRCNN: {<<: *faster_parts, backbone: HRNet, neck: HRFPN}
  HRFPN: {out_channel: 32}
  gains: {rpn_rois_delta: 0.3, conv2.norm: 0.2, fuse: 0.4}
faster_rcnn_swin:
  <<: *faster
  fixed: true
  FasterRCNN: {<<: *faster_parts, backbone: SwinTransformer}
  SwinTransformer: {embed_dim: 16, depths: [2, 2, 2, 2], num_heads: [1, 2, 2, 4]}
ppyoloe_r:
  <<: *csp
  architecture: YOLOv3
  YOLOv3: {backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOERHead, post_process: null}
  PPYOLOERHead: {nms: {<<: *nms, nms_threshold: 0.1, normalized: false}}
ppyoloe_transformer:
  <<: [*square, *csp]
  architecture: PPYOLOE
  PPYOLOE: {post_process: null}
  eval_size: [128, 128]
  CustomCSPPAN: {out_channels: [768, 384, 192], act: swish, spp: true, use_trans: true, num_layers: 1, dim_feedforward: 64}
  PPYOLOEHead: {reg_range: [-2, 8], nms: *nms}
ppyoloe_convnext:
  <<: *csp
  architecture: PPYOLOE
  PPYOLOE: {backbone: ConvNeXt, post_process: null}
  ConvNeXt: {layer_scale_init_value: 0.5}
  PPYOLOEHead: {nms: *nms}
yolox:
  <<: *square
  architecture: YOLOX
  width_mult: 0.25
  depth_mult: 0.33
  YOLOXHead: {assigner: SimOTAAssigner, nms: *nms}
yolof:
  <<: *small
  architecture: YOLOF
  ResNet: {<<: *resnet18, return_idx: [3]}
  DilatedEncoder: {in_channels: [512], out_channels: [32], block_mid_channels: 16}
  YOLOFHead:
    bbox_assigner: {name: UniformAssigner, pos_ignore_thr: 0.15, neg_ignore_thr: 0.7}
    conv_feat: {name: YOLOFFeat, feat_in: 32, feat_out: 32}
    anchor_generator: {name: AnchorGenerator, anchor_sizes: [[32, 64]], aspect_ratios: [1.0], strides: [32]}
    nms: *nms
ppyoloe:
  <<: [*square, *csp]
  architecture: YOLOv3
  YOLOv3: {backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOEHead, post_process: null}
  CSPResNet: {use_large_stem: true, return_idx: [1, 2, 3]}
  eval_size: [128, 128]
  PPYOLOEHead: {nms: *nms}
  fuse_normalize: true
ppyolov2:
  <<: *yolo
  YOLOv3: {<<: *yolo_parts, backbone: ResNet, neck: PPYOLOPAN}
  ResNet: {<<: *resnet18_c3, variant: d}
  PPYOLOPAN: {conv_block_num: 2, drop_block: true, spp: true}
  YOLOv3Head: {iou_aware: true}
  BBoxPostProcess:
    decode: {name: YOLOBox, scale_x_y: 1.05}
    nms: {name: MatrixNMS, score_threshold: 0.05, post_threshold: 0.05, nms_top_k: 200, keep_top_k: 40, background_label: -1}
ppyolo_tiny:
  <<: *yolo
  YOLOv3: {<<: *yolo_parts, backbone: MobileNetV3}
  MobileNetV3: {scale: 0.5, feature_maps: [7, 13, 16]}
yolov3_ghostnet:
  <<: *yolo
  YOLOv3: {<<: *yolo_parts, backbone: GhostNet}
  GhostNet: {scale: 0.5}
yolov3_pruned: {<<: *yolo, prune: 0.3}
yolov3_quantized:
  <<: *shallow
  quantize: {weight_quantize_type: channel_wise_abs_max, activation_preprocess_type: PACT}
yolov3_quantized_linear:
  <<: *shallow
  quantize: {weight_quantize_type: channel_wise_abs_max, onnx_format: true}
gfl: *gfl
gfl_res2net_bifpn:
  <<: *gfl
  GFL: {<<: *gfl_parts, backbone: Res2Net, neck: BiFPN}
  Res2Net: {width: 4, return_idx: [1, 2, 3], variant: d}
  BiFPN: {out_channel: 32}
  size: [128, 256]
  gains: {branch2c.norm: 0.2}
picodet_esnet: *pico
picodet_lcnet:
  <<: *square
  architecture: PicoDet
  PicoDet: {backbone: LCNet, neck: LCPAN, head: PicoHeadV2}
  LCNet: {scale: 0.35}
  LCPAN: {out_channels: 32, num_features: 4}
  PicoHeadV2:
    conv_feat: {name: PicoFeat, feat_in: 32, feat_out: 32, num_fpn_stride: 4, share_cls_reg: true, use_se: true}
    fpn_stride: [8, 16, 32, 64]
    feat_in_chan: 32
    reg_max: 7
    loss_class: VarifocalLoss
    cell_offset: 0.5
    static_assigner: ATSSAssigner
    assigner: TaskAlignedAssigner
    nms: *nms
picodet_shufflenet: {<<: *pico, PicoDet: {<<: *pico_parts, backbone: ShuffleNetV2}, ShuffleNetV2: {scale: 0.5, act: leaky_relu}}
retinanet:
  <<: *small
  architecture: RetinaNet
  RetinaNet: {backbone: ResNet, neck: FPN, head: RetinaHead}
  ResNet: *resnet18_c3
  FPN: *p3_to_p7
  RetinaHead: {conv_feat: {name: RetinaFeat, <<: *tower, norm_type: null}, bbox_assigner: {name: MaxIoUAssigner, positive_overlap: 0.5, negative_overlap: 0.4}, nms_pre: 100, nms: *nms}
  gains: {retina_reg: 0.3}
  cases: [one]
tood:
  <<: *small
  architecture: TOOD
  TOOD: {backbone: ResNet, neck: FPN, head: TOODHead}
  ResNet: *resnet18_c3
  FPN: *p3_to_p7
  TOODHead: {stacked_convs: 2, norm_groups: 8, nms: *nms}
fcos:
  <<: *small
  architecture: FCOS
  FCOS: {backbone: ResNet, neck: FPN}
  ResNet: *resnet18_c3
  FPN: {<<: *p3_to_p7, out_channel: 256}
  FCOSHead: {fcos_feat: {name: FCOSFeat, num_convs: 1, norm_type: gn}}
  FCOSPostProcess: {decode: FCOSBox, nms: *nms}
fcos_dcn:
  <<: *small
  architecture: FCOS
  ResNet: *resnet18_c3
  FPN: {<<: *p3_to_p7, out_channel: 256}
  FCOSHead: {fcos_feat: {name: FCOSFeat, num_convs: 1, norm_type: gn, use_dcn: true}, nms: *nms}
fcosr:
  <<: *small
  architecture: YOLOv3
  YOLOv3: {backbone: ResNet, neck: FPN, yolo_head: FCOSRHead, post_process: null}
  ResNet: *resnet18_c3
  FPN: *p3_to_p7
  FCOSRHead: {feat_channels: 32, stacked_convs: 1, fpn_strides: [8, 16, 32, 64, 128], nms: {<<: *nms, nms_threshold: 0.1, normalized: false}}
s2anet:
  <<: *small
  architecture: S2ANet
  S2ANet: {backbone: ResNet, neck: FPN, head: S2ANetHead}
  ResNet: *resnet18_c3
  FPN: *p3_to_p7
  S2ANetHead: {stacked_convs: 1, feat_in: 32, feat_out: 32, nms_pre: 100, nms: {<<: *nms, nms_threshold: 0.1, normalized: false}}
  gains: {fam_reg: 0.2, odm_reg: 0.3}
  cases: [one]
centernet:
  <<: *small
  architecture: CenterNet
  CenterNet: {backbone: DLA}
  CenterNetHead: {head_planes: 32, regress_ltrb: false}
  CenterNetPostProcess: {max_per_img: 40, regress_ltrb: false}
  gains: {offset: 0.3}
  cases: [one]
pafnet_lite:
  <<: *square
  architecture: TTFNet
  TTFNet: {backbone: MobileNetV3}
  MobileNetV3: {scale: 0.5, feature_maps: [5, 8, 14, 17], with_extra_blocks: true, extra_block_filters: []}
  TTFFPN: {planes: [32, 24, 16], shortcut_num: [2, 2, 1], lite_neck: true, fusion_method: concat}
  TTFHead: {hm_head_planes: 16, wh_head_planes: 16, lite_head: true}
  BBoxPostProcess: {decode: {name: TTFBox, max_per_img: 40}}
solov2:
  <<: *small
  architecture: SOLOv2
  num_classes: 80  # PaddleDetection 2.1 assumes it.
  SOLOv2: {backbone: ResNet, neck: FPN, solov2_head: SOLOv2Head, mask_head: SOLOv2MaskHead}
  ResNet: *resnet18
  FPN: {out_channel: 256}
  SOLOv2Head: {seg_feat_channels: 32, stacked_convs: 1, kernel_out_channels: 32, num_grids: [10, 8, 6, 4, 3], mask_nms: {name: MaskMatrixNMS, post_nms_top_n: 10}}
  SOLOv2MaskHead: {mid_channels: 32, out_channels: 32}
  cases: [one]
ssdlite:
  num_classes: 5
  size: [160, 160]
  fixed: true
  architecture: SSD
  SSD: {backbone: MobileNetV3, ssd_head: SSDHead, post_process: BBoxPostProcess}
  MobileNetV3: {scale: 0.5, with_extra_blocks: true, feature_maps: [14, 17, 18, 19, 20, 21]}
  SSDHead:
    use_sepconv: true
    anchor_generator: {steps: [16, 32, 64, 107, 160, 320], min_sizes: [], max_sizes: [], base_size: 160, clip: true}
  BBoxPostProcess: {decode: SSDBox, nms: *nms}
blazeface:
  <<: *small
  num_classes: 1
  architecture: BlazeFace
  BlazeFace: {backbone: BlazeNet, neck: BlazeNeck, blaze_head: FaceHead, post_process: BBoxPostProcess}
  BlazeNet: {act: hard_swish}
  BlazeNeck: {neck_type: fpn_ssh, in_channel: [96, 96]}
  FaceHead:
    in_channels: [48, 48]
    anchor_generator: {steps: [8.0, 16.0], aspect_ratios: [[1.0], [1.0]], min_sizes: [[16.0, 24.0], [32.0, 48.0]], max_sizes: [[], []], flip: false}
  BBoxPostProcess: {decode: SSDBox, nms: *nms}
ssd_vgg:
  num_classes: 5
  size: [300, 300]
  fixed: true
  architecture: SSD
  SSD: {backbone: VGG, ssd_head: SSDHead, post_process: BBoxPostProcess}
  BBoxPostProcess: {decode: {name: SSDBox, use_fuse_decode: true}, nms: *nms}
  gains: {score_convs: 0.5}
  cases: [two]
detr:
  <<: *detr
  use_focal_loss: false
  DETR: {backbone: ResNet, transformer: DETRTransformer, detr_head: DETRHead, post_process: DETRBBoxPostProcess}
  ResNet: {<<: *resnet18, return_idx: [3]}
  DETRTransformer: *transformer
deformable_detr:
  <<: *detr
  DETR: {backbone: ResNet, transformer: DeformableTransformer, detr_head: DeformableDETRHead}
  DeformableTransformer: *transformer
dino:
  <<: *detr
  DETR: {backbone: ResNet, transformer: DINOTransformer, detr_head: DINOHead}
  DINOTransformer: *transformer
  cases: [one, two]
rt_detr:
  <<: *square
  rt_detr:
    num_labels: 5
    backbone_config:
      stem_channels: [3, 8, 16]
      hidden_sizes: [16, 32, 48, 64]
      stage_in_channels: [16, 16, 32, 48]
      stage_mid_channels: [8, 8, 16, 16]
      stage_out_channels: [16, 32, 48, 64]
      stage_num_blocks: [1, 1, 2, 1]
      stage_numb_of_layers: [2, 2, 2, 2]
      use_learnable_affine_block: true
      out_features: [stage2, stage3, stage4]
    encoder_in_channels: [32, 48, 64]
    encoder_hidden_dim: 32
    encoder_ffn_dim: 64
    d_model: 32
    num_queries: 30
    decoder_in_channels: [32, 32, 32]
    decoder_ffn_dim: 64
    decoder_layers: 2
    freeze_backbone_batch_norms: false
  cases: [one, two]
