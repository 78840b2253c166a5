"""Build a detector of static_families.yml with seeded weights, and store Paddle 1.8's results. See README.md.

usage: record_static_models.py OUT_DIR NAME
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import seeded
import yaml
from paddle import fluid
from ppdet.core.workspace import create, merge_config
from recording import VERSION, save_detector

# The slot of each layer's weights.
LAYERS = {
    "mul": "Y",
    **dict.fromkeys(("conv2d", "depthwise_conv2d", "conv2d_transpose", "deformable_conv"), "Filter"),
}
executor = fluid.Executor(fluid.CPUPlace())


def seed_weights(program, feeds, gains):
    """As in record_models.py: each layer's output varies by about 1, or by the gain for its name."""
    block, seeds = program.global_block(), {}

    def assign(name, mean, spread):
        seed = seeds[name][0] if name in seeds else len(seeds)
        seeds[name] = [seed, list(block.var(name).shape), mean, float(f"{spread:.3g}")]
        fluid.global_scope().find_var(name).get_tensor().set(seeded.weights(*seeds[name]), fluid.CPUPlace())

    def gain(name):
        return next((gain for part, gain in gains.items() if part in name), 1)

    for op in (op for each in program.blocks for op in each.ops):
        for slot in op.input_names:
            for name in (n for n in op.input(slot) if block.has_var(n) and block.var(n).persistable):
                shape = block.var(name).shape
                if name in seeds:
                    continue
                if slot == LAYERS.get(op.type):
                    assign(name, 0, 2 / np.sqrt(shape[0] if slot == "Y" else np.prod(shape[1:])))
                elif slot in ("Scale", "Variance"):
                    assign(name, gain(name) if slot == "Scale" else 1, 0.1)
                elif slot in ("Bias", "Mean") or op.type == "elementwise_add":
                    assign(name, 0, 0.05)
    waiting = set(seeds)
    for op in (op for op in block.ops if op.type in LAYERS):
        (name,) = op.input(LAYERS[op.type])
        if name in waiting:
            waiting.remove(name)
            needed = program._prune(block.var(op.output_arg_names[0]))
            (output,) = executor.run(
                needed, dict(feeds), op.output_arg_names, return_numpy=False, use_prune=True
            )
            if np.array(output).std() > 0.05:
                assign(name, 0, seeds[name][3] * gain(name) / np.array(output).std())
    return list(seeds.values())


def record(folder, name):
    family = yaml.safe_load(Path(__file__).with_name("static_families.yml").read_text())[name]
    merge_config(family)
    model = create(family["architecture"])
    shape = [3, *(family["size"] if family.get("fixed") else (None, None))]
    feeds, _ = model.build_inputs(image_shape=shape, fields=family["feeds"], use_dataloader=False)
    fetches = [variable for _, variable in sorted(model.test(feeds).items())]
    program = fluid.default_main_program().clone(for_test=True)
    executor.run(fluid.default_startup_program())
    sample = seeded.feeds("one", *family["size"], VERSION)
    seeds = seed_weights(program, {key: sample[key] for key in feeds}, family.get("gains", {}))

    with tempfile.TemporaryDirectory() as scratch:
        files = "model.pdmodel", "model.pdiparams"
        fluid.io.save_inference_model(scratch, list(feeds), fetches, executor, program, *files)
        program, names, fetches = fluid.io.load_inference_model(scratch, executor, *files)

        def run(given):
            results = executor.run(program, {key: given[key] for key in names}, fetches, return_numpy=False)
            counts = [np.int32(each.recursive_sequence_lengths()[0]) for each in results if each.lod()]
            return [*map(np.array, results), *counts[:1]]

        save_detector(Path(folder, f"{name}-{VERSION}.npz.xz"), Path(scratch, files[0]), seeds, family, run)


if __name__ == "__main__":
    record(*sys.argv[1:])
