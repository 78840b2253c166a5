# For record_detectors.py: PaddleDetection's own configs, made small. Keys are merged into `config`, but for:
#   input: the height and width that the test reader makes.
#   reference: settings for a second model with the same weights, whose boxes are the right ones.
#   gains: as in families.yml. biases: the mean of each bias with this in its name.

_parts:
  - &mobile {scale: 0.25, with_extra_blocks: false, extra_block_filters: []}
  - &centre
    num_classes: 3
    MobileNet: {<<: *mobile, feature_maps: [3, 5, 11, 13]}
    CenterNetDLAFPN: {dcn_v2: false}
    CenterNetHead: {head_planes: 16}
    CenterNetPostProcess: {max_per_img: 30}
    biases: {heatmap.2: -3, size.2: 6}
  - &ppyoloe
    config: ppyoloe/ppyoloe_crn_s_300e_coco
    num_classes: 3
    width_mult: 0.125
    input: [96, 128]
    biases: {pred_cls: -2}
  - &picodet
    config: picodet/picodet_xs_320_coco_lcnet
    num_classes: 3
    input: [128, 128]
    LCPAN: {out_channels: 32}
    PicoHeadV2: {feat_in_chan: 32, conv_feat: {feat_in: 32, feat_out: 32, num_convs: 1}}

centernet: {<<: *centre, config: centernet/centernet_mbv1_140e_coco}

fairmot:
  <<: *centre
  config: mot/fairmot/fairmot_dla34_30e_576x320
  num_classes: 1
  input: [96, 160]
  CenterNet: {backbone: MobileNet}
  CenterNetDLAFPN: {dcn_v2: false, first_level: 0, last_level: 4}
  FairMOTEmbeddingHead: {ch_head: 16, ch_emb: 16, num_identities_dict: {0: 2}}

jde:
  config: mot/jde/jde_darknet53_30e_576x320
  input: [96, 160]
  YOLOv3: {backbone: MobileNet, neck: PPYOLOTinyFPN}
  MobileNet: {<<: *mobile, feature_maps: [5, 11, 13]}
  PPYOLOTinyFPN: {detection_block_channels: [512, 256, 128]}
  JDEEmbeddingHead: {embedding_dim: 16, num_identities: 2}
  JDEBBoxPostProcess: {nms: {keep_top_k: 30}}

ppyoloe_seg:
  <<: *ppyoloe
  config: ppyoloe_seg/ppyoloe_seg_s_80e_coco
  PPYOLOEInsHead: {nms: {keep_top_k: 10}}

ppyoloe_without_nms: {<<: *ppyoloe, exclude_nms: true, reference: {exclude_nms: false}}

ppyoloe_without_post_processing:
  <<: *ppyoloe
  exclude_post_process: true
  reference: {exclude_post_process: false}

picodet_without_nms:
  <<: *picodet
  export: {nms: false}
  # The exported config has these thresholds, whatever the model was trained with.
  reference: {export: {nms: true}, PicoHeadV2: {nms: {score_threshold: 0.3, nms_threshold: 0.5}}}

picodet_without_post_processing: {<<: *picodet, export: {post_process: false}}

yolov3_without_nms:
  config: yolov3/yolov3_mobilenet_v1_270e_coco
  num_classes: 3
  input: [128, 128]
  YOLOv3: {neck: PPYOLOTinyFPN}
  MobileNet: *mobile
  PPYOLOTinyFPN: {detection_block_channels: [32, 24, 16]}
  BBoxPostProcess: {nms: null}
  reference:
    BBoxPostProcess:
      nms: {name: MultiClassNMS, keep_top_k: 100, score_threshold: 0.01, nms_threshold: 0.45, nms_top_k: 1000}
