"""Writes demo_in_paddle.txt: what Paddle finds in the demo's photo. Run it with Paddle 2.6.2 and OpenCV."""

from pathlib import Path

import cv2
import numpy as np
from paddle import inference

HERE = Path(__file__).parent
DEMO = HERE.parents[1] / "models/demo"
HEIGHT, WIDTH, THRESHOLD = 128, 192, 0.5  # As in its infer_cfg.yml.

photo = cv2.cvtColor(cv2.imread(str(DEMO / "photo.jpg")), cv2.COLOR_BGR2RGB)
pixels = cv2.resize(photo.astype(np.float32), (WIDTH, HEIGHT)).round()
feeds = {
    "image": (pixels / 127.5 - 1).transpose(2, 0, 1),
    "im_shape": [HEIGHT, WIDTH],
    "scale_factor": np.divide([HEIGHT, WIDTH], photo.shape[:2]),
}
config = inference.Config(str(DEMO / "model.pdmodel"), str(DEMO / "model.pdiparams"))
config.switch_ir_optim(False)
config.disable_mkldnn()
predictor = inference.create_predictor(config)
for name in predictor.get_input_names():
    predictor.get_input_handle(name).copy_from_cpu(np.ascontiguousarray([feeds[name]], np.float32))
predictor.run()
rows = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
np.savetxt(
    HERE / "demo_in_paddle.txt", rows[rows[:, 1] >= THRESHOLD], "%.7g", header="class score x1 y1 x2 y2"
)
