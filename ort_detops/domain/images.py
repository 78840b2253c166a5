"""Ops on encoded pictures."""

from ort_detops.domain.declaration import INT32, UINT8, Attr, Input, Output, Size, op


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
