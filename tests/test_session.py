"""Session options that have met the op library before."""

import onnxruntime

from ort_detops import get_library_path, open_session
from support.cases import case
from support.sessions import feeds_for, model_of

ARGUMENTS = case("nms", 7)
MODEL = model_of("nms", ARGUMENTS)


def kept_boxes(session):
    return session.run(None, feeds_for("nms", ARGUMENTS))[0].tolist()


def test_options_that_have_the_library_already():
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    assert kept_boxes(open_session(MODEL, options=options)) == kept_boxes(open_session(MODEL))


def test_the_options_of_another_session():
    first = open_session(MODEL)
    assert kept_boxes(open_session(MODEL, options=first.get_session_options())) == kept_boxes(first)
