# Small detectors of PaddleDetection 0.4, for record_static_models.py. The keys are as in families.yml.

_parts:
  - &small {num_classes: 5, size: [128, 160]}
  - &resnet18 {depth: 18, norm_type: bn}
  - &nms {score_threshold: 0.05, nms_top_k: 200, keep_top_k: 30, nms_threshold: 0.5, normalized: false}
  - &p3_to_p7 {num_chan: 32, min_level: 3, max_level: 7, spatial_scale: [0.03125, 0.0625, 0.125], has_extra_convs: true}
  - &rcnn
    <<: *small
    feeds: [image, im_info, im_shape]
    ResNet: *resnet18
    FPN: {num_chan: 32}
    FPNRPNHead: {num_chan: 32, anchor_start_size: 16, test_proposal: {min_size: 0.0, nms_thresh: 0.7, pre_nms_top_n: 200, post_nms_top_n: 60}}
    FPNRoIAlign: {sampling_ratio: 2, canonical_size: 56}
    BBoxHead: {head: TwoFCHead, nms: *nms}
    TwoFCHead: {mlp_dim: 64}
    CascadeBBoxHead: {head: CascadeTwoFCHead, nms: *nms}
    CascadeTwoFCHead: {mlp_dim: 64}
    MaskHead: {num_convs: 1, conv_dim: 16, resolution: 28}
    gains: {rpn_bbox: 0.3, branch2c: 0.3}
  - &stages {backbone: ResNet, fpn: FPN, rpn_head: FPNRPNHead, roi_extractor: FPNRoIAlign}
  - &yolo {<<: *small, architecture: YOLOv3, feeds: [image, im_size]}
  - &decoder {keep_top_k: 30, nms_top_k: 200}

cascade_rcnn: {<<: *rcnn, architecture: CascadeRCNN, CascadeRCNN: *stages, cases: [one, two]}
cascade_mask_rcnn: {<<: *rcnn, architecture: CascadeMaskRCNN, CascadeMaskRCNN: *stages, cases: [one, two]}
cascade_rcnn_class_aware:
  <<: *rcnn
  architecture: CascadeRCNNClsAware
  CascadeRCNNClsAware: *stages
  CascadeBBoxAssigner: {class_aware: true}
  cases: [one, two]
htc:
  <<: *rcnn
  architecture: HybridTaskCascade
  HybridTaskCascade: *stages
  RoIAlign: {resolution: 14, sampling_ratio: 2}
  FPN: {num_chan: 256}
  HTCBBoxHead: {head: CascadeTwoFCHead, nms: {<<: *nms, keep_top_k: 5}}
  HTCMaskHead: {num_convs: 1, resolution: 28}
  cases: [one]
libra_rcnn_gcnet:
  <<: *rcnn
  architecture: FasterRCNN
  FasterRCNN: {<<: *stages, fpn: BFP}
  BFP: {base_neck: {num_chan: 32}}
  ResNet: {depth: 50, variant: d, dcn_v2_stages: [5], gcb_stages: [4], gcb_params: {ratio: 0.0625, pooling_type: att, fusion_types: [channel_add]}}
  cases: [one, two]
faster_rcnn_roi_pool:
  <<: *rcnn
  architecture: FasterRCNN
  FasterRCNN: {backbone: ResNet, rpn_head: RPNHead, roi_extractor: RoIPool}
  ResNet: {depth: 18, feature_maps: 4}
  RPNHead: {test_proposal: {min_size: 0.0, nms_thresh: 0.7, pre_nms_top_n: 200, post_nms_top_n: 30}}
retinanet:
  <<: *small
  architecture: RetinaNet
  feeds: [image, im_info]
  RetinaNet: {backbone: ResNet, fpn: FPN, retina_head: RetinaHead}
  ResNet: {<<: *resnet18, feature_maps: [3, 4, 5]}
  FPN: *p3_to_p7
  RetinaHead: {num_convs_per_octave: 1, num_chan: 32, output_decoder: {pre_nms_top_n: 100, detections_per_im: 30}}
  gains: {retnet_bbox_pred: 0.3}
efficientdet:
  num_classes: 5
  size: [128, 128]
  fixed: true
  architecture: EfficientDet
  feeds: [image, im_info]
  EfficientDet: {backbone: EfficientNet, fpn: BiFPN, efficient_head: EfficientHead, anchor_grid: AnchorGrid}
  BiFPN: {num_chan: 32, repeat: 1}
  AnchorGrid: {image_size: 128}
  EfficientHead: {repeat: 1, num_chan: 32, output_decoder: {pre_nms_top_n: 100, detections_per_im: 30}}
  gains: {box_pred: 0.3}
fcos:
  <<: *small
  architecture: FCOS
  feeds: [image, im_info]
  FCOS: {backbone: ResNet, fpn: FPN, fcos_head: FCOSHead}
  ResNet: {<<: *resnet18, feature_maps: [3, 4, 5]}
  FPN: *p3_to_p7
  FCOSHead: {num_convs: 1, norm_reg_targets: true, centerness_on_reg: true, nms: {<<: *nms, background_label: -1}}
ttfnet:
  <<: *small
  architecture: TTFNet
  fixed: true
  feeds: [image, scale_factor]
  TTFNet: {backbone: ResNet}
  ResNet: *resnet18
  TTFHead: {head_conv: 16, wh_conv: 16, planes: [32, 24, 16], max_per_img: 30}
  cases: [one]
ppyolo:
  <<: *yolo
  YOLOv3: {backbone: ResNet}
  ResNet: {<<: *resnet18, variant: d, feature_maps: [4, 5]}
  size: [128, 128]
  YOLOv3Head:
    anchors: [[10, 14], [23, 27], [37, 58], [81, 82], [135, 169], [344, 319]]
    anchor_masks: [[3, 4, 5], [0, 1, 2]]
    conv_block_num: 0
    coord_conv: true
    iou_aware: true
    scale_x_y: 1.05
    spp: true
    drop_block: true
    nms: MatrixNMS
  MatrixNMS: {keep_top_k: 30, nms_top_k: 200, background_label: -1}
ssdlite:
  num_classes: 5
  size: [160, 160]
  fixed: true
  architecture: SSD
  feeds: [image]
  SSD: {backbone: MobileNetV3, multi_box_head: SSDLiteMultiBoxHead, output_decoder: *decoder}
  MobileNetV3: {scale: 0.5}
  SSDLiteMultiBoxHead: {base_size: 160, clip: true, steps: [16, 32, 64, 107, 160, 320]}
faceboxes:
  size: [256, 320]
  architecture: FaceBoxes
  feeds: [image]
  FaceBoxes: {output_decoder: *decoder}
blazeface:
  size: [128, 160]
  architecture: BlazeFace
  feeds: [image]
  BlazeFace: {output_decoder: *decoder}
  BlazeNet: {lite_edition: true}
