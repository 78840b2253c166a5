"""The classes of COCO, on which most published detectors are trained."""

_NAMES = """
person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie
suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard
tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple sandwich orange broccoli carrot
hot_dog pizza donut cake chair couch potted_plant bed dining_table toilet tv laptop mouse remote keyboard
cell_phone microwave oven toaster sink refrigerator book clock vase scissors teddy_bear hair_drier
toothbrush
"""
COCO_LABELS = tuple(name.replace("_", " ") for name in _NAMES.split())
# COCO numbers 91 categories, and annotates 80.
COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_BY_ID = {0: "background", **dict(zip(COCO_IDS, COCO_LABELS, strict=True))}

LABEL_SETS = {"coco": COCO_LABELS, "coco91": tuple(_BY_ID.get(n, f"unused {n}") for n in range(91))}
"""By the place of a class among the 80, or by its id, as torchvision's models number them."""
