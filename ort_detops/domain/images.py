"""Ops on pictures: their files, and their pixels."""

from ort_detops.domain.declaration import (
    FLOAT32,
    FLOAT64,
    INDEX,
    INT32,
    UINT8,
    Attr,
    Constraint,
    Input,
    Output,
    Size,
    op,
)

_OPENCV_FILTERS = "nearest", "linear", "cubic", "area", "lanczos"
_PILLOW_FILTERS = "pillow_nearest", "pillow_linear", "pillow_cubic", "pillow_lanczos"


@op
class CheckImage:
    """Make a JPEG or PNG file safe for `DecodeImage` of onnxruntime-extensions. Runs on the CPU only.

    That decoder hangs or ends the process on a bad file. This op refuses a file that is cut short, has
    damaged headers or PNG checksums, or passes 32,768 pixels a side or 100 JPEG scans. It also refuses kinds
    that the decoder may misread: interlaced PNG, and JPEG that is not 8-bit, Huffman-coded, and sequential or
    progressive. JPEG has no checksum, so damage inside a scan passes, and spoils only the pixels.
    """

    encoded = Input(UINT8, "L", "The file.")

    checked = Output(UINT8, "K", "The same picture, without metadata and stray bytes.")
    orientation = Output(INT32, "1", "From EXIF, 1 to 8. It is 1 if the file has none.")

    max_pixels = Attr(int, "The largest width times height.", default=2**26, min=1)

    K = Size("Bytes kept.")

    example = """
        >>> import io, PIL.Image
        >>> picture, file = PIL.Image.new("RGB", (8, 8)), io.BytesIO()
        >>> picture.getexif()[0x0112] = 6
        >>> picture.save(file, "JPEG", exif=picture.getexif())
        >>> check_image(np.frombuffer(file.getvalue(), np.uint8)).orientation
        array([6], dtype=int32)
    """


@op
class PrepareImage:
    """Turn an image's pixels into a network's input: resize, order the channels, normalise and pad.

        image[0, c] = (resized[:, :, channels[c]] - mean[c]) / std[c], with fill[c] around it

    As in `cv2.resize`, either `size` gives the scale of each axis, `size / in`, or `scale` gives the size,
    `max(round(in * scale), 1)` with halves to even. With neither, the image keeps its size. Output pixel `k`
    is centred on `(k + 0.5) / scale - 0.5`.

    | `interpolation` | Reads, along each axis | As in |
    |---|---|---|
    | `nearest` | Pixel `trunc(k / scale)` | OpenCV |
    | `linear`, `cubic`, `lanczos` | 2, 4 (Keys, a = -0.75) or 8 pixels, repeating the edge | OpenCV |
    | `area` | The pixels that it covers, by how much of each | OpenCV |
    | `pillow_nearest` | Pixel `trunc((k + 0.5) / scale)` | Pillow |
    | `pillow_linear`, `pillow_cubic`, `pillow_lanczos` | 2, 4 (a = -0.5) or 6 pixels | Pillow |

    Where the scale is below 1, those last three read `1 / scale` times as many.

    Sums are taken in float32, down the columns first, and are the same bits on every device. On 8-bit images
    those libraries use fixed point, so they can differ by one level. Each side, before and after resizing,
    has 1 to 32,768 pixels, and so has a pad at most.
    """

    pixels = Input(UINT8, "H W C", "One image of 1 to 4 channels, such as grey, RGB, BGR or BGRA.")
    size = Input(INDEX, "2", "Height and width after resizing.", optional=True)
    scale = Input(FLOAT64, "2", "Factors for the height and the width, from 1 / 32,768.", optional=True)
    pads = Input(INDEX, "4", "Pixels to add above, to the left, below and to the right.", optional=True)

    image = Output(FLOAT32, "1 3 OH OW", "A batch of one.")

    interpolation = Attr((*_OPENCV_FILTERS, *_PILLOW_FILTERS), "See the table.", default="linear")
    round_levels = Attr(
        bool,
        "Round the resized pixels to whole levels from 0 to 255, halves to even, as an 8-bit image holds "
        "them. False suits code that converts to float before it resizes.",
        default=True,
    )
    channels = Attr(
        int,
        "The channel of `pixels` for each plane.",
        is_list=True,
        length=3,
        min=0,
        max=3,
        default=(0, 1, 2),
    )
    mean = Attr(float, "For each plane, in levels.", is_list=True, length=3, default=(0.0, 0.0, 0.0))
    std = Attr(
        float, "For each plane, in levels.", is_list=True, length=3, positive=True, default=(1.0, 1.0, 1.0)
    )
    fill = Attr(
        float, "Each plane's padding. It is not normalised.", is_list=True, length=3, default=(0.0, 0.0, 0.0)
    )

    OH = Size("The resized height, plus its pads.")
    OW = Size("The resized width, plus its pads.")

    one_target = Constraint("not (given(size) and given(scale))", "give size or scale, not both")
    few_channels = Constraint("C <= 4", "pixels must have at most 4 channels")
    has_channels = Constraint(
        "channels[0] < C and channels[1] < C and channels[2] < C", "channels must be among those of pixels"
    )

    example = """
        >>> bgr = np.uint8([[[0, 10, 20], [40, 50, 60]]])
        >>> prepare_image(bgr, size=[1, 1], pads=[0, 0, 0, 1], channels=[2, 1, 0], std=[10, 10, 10])[0, :, 0]
        array([[4., 0.],
               [3., 0.],
               [2., 0.]], dtype=float32)
    """
