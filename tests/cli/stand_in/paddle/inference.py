import os
from types import SimpleNamespace
from unittest.mock import Mock

from ort_detops import open_session
from ort_detops.running import run_by_name
from ort_detops_exporters import export_paddle


def Config(graph, weights):
    return Mock(graph=graph)


class create_predictor:
    def __init__(self, config):
        print("Paddle writes to standard output")
        model = export_paddle(config.graph, fuse=False)
        inputs, outputs = ([item.name for item in side] for side in (model.graph.input, model.graph.output))
        self.get_input_names, self.get_output_names = inputs.copy, outputs.copy
        for name in {name for node in model.graph.node for name in node.output if name} - set(outputs):
            model.graph.output.add(name=name)
        self.session, self.feeds = open_session(model, threads=1), {}

    def get_input_handle(self, name):
        return SimpleNamespace(copy_from_cpu=lambda array: self.feeds.update({name: array}))

    def run(self):
        if len(self.feeds["image"]) > int(os.environ.get("LARGEST_BATCH", "2")):
            os.write(2, b"FatalError: `Segmentation fault` is detected\nand more lines\n")
            os._exit(139)
        self.values = run_by_name(self.session, self.feeds)

    def get_output_handle(self, name):
        array = self.values[name]
        return SimpleNamespace(copy_to_cpu=array.copy, shape=lambda: array.shape, lod=list)
