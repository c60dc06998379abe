"""Reading one strip with the recognition model that RapidOCR bundles."""

from __future__ import annotations

import importlib.util
import os
import threading
import unicodedata
from bisect import bisect
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from fleet.errors import Code, FleetError
from fleet.vision.strips import Grey, Strip

_MODEL_HEIGHT = 48
_MODEL_STRIDE = 8
_LONGEST_INPUT = 2400
_LEAST_CONFIDENCE, _LEAST_CONFIDENCE_IF_DOUBTFUL = 0.6, 0.95

_loading = threading.Lock()


class Letter(NamedTuple):
    char: str
    left: int
    right: int
    confidence: float
    starts_word: bool
    starts_label: bool
    """After a gap too wide to be a space."""


class _Guess(NamedTuple):
    char: str
    x: float
    confidence: float
    after_space: bool


def recognise(strip: Strip) -> tuple[Letter, ...]:
    """The letters of a strip and the columns they fill. Nothing, if it is not text."""
    guesses = _guess(strip)
    # Gravel and leaves are full of things that look a little like a letter or two.
    doubtful = not strip.cells and len(guesses) < 3
    least = _LEAST_CONFIDENCE_IF_DOUBTFUL if doubtful else _LEAST_CONFIDENCE
    if not guesses or fmean(guess.confidence for guess in guesses) < least:
        return ()
    return _place(guesses, strip)


def _model() -> tuple[Any, list[str]]:
    with _loading:
        return _load()


@cache
def _load() -> tuple[Any, list[str]]:
    # Unless told before it starts, onnxruntime reports its use to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    hint = "Reinstall fleet's dependencies rapidocr and onnxruntime."
    try:
        import onnxruntime
    except ImportError as error:
        raise FleetError(Code.INTERNAL, f"OCR cannot start: {error}", hint) from None
    # Importing rapidocr would log, and may download. Only its model file is needed.
    package = importlib.util.find_spec("rapidocr")
    folders = (package and package.submodule_search_locations) or []
    models = sorted(file for each in folders for file in Path(each).glob("models/PP-*_rec_*.onnx"))
    if not models:
        raise FleetError(Code.INTERNAL, "rapidocr's recognition model is not installed", hint)
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(models[-1], options, ["CPUExecutionProvider"])
    alphabet = session.get_modelmeta().custom_metadata_map["character"].splitlines()
    return session, ["", *alphabet, " "]


def _guess(strip: Strip) -> list[_Guess]:
    guesses: list[_Guess] = []
    for left, right in _parts(strip):
        image, margin, zoom = _model_input(strip.picture[:, left:right])
        session, alphabet = _model()
        scores = session.run(None, {session.get_inputs()[0].name: image})[0][0]
        best = scores.argmax(axis=1)
        # CTC: a letter lasts one or more steps, and class 0 parts equal neighbours.
        starts = [0, *(np.flatnonzero(np.diff(best)) + 1).tolist(), len(best)]
        after_space = True
        for start, end in pairwise(starts):
            char = alphabet[best[start]]
            if char.isspace():
                after_space = True
            elif char:
                x = left + (start + end) / 2 * _MODEL_STRIDE / zoom - margin
                confidence = float(scores[start:end, best[start]].max())
                plain = unicodedata.normalize("NFKC", char)
                guesses.append(
                    _Guess(plain if len(plain) == 1 else char, x, confidence, after_space)
                )
                after_space = False
    return guesses


def _parts(strip: Strip) -> list[tuple[int, int]]:
    """A very long line is read in parts, divided at its widest gaps."""
    height, width = strip.picture.shape[:2]
    longest = _LONGEST_INPUT * height * 3 // (2 * _MODEL_HEIGHT)
    cuts = [0]
    while width - cuts[-1] > longest:
        gaps = [
            (after.left - before.right, (before.right + after.left) // 2)
            for before, after in pairwise(strip.cells)
            if longest // 2 < before.right - cuts[-1] < longest
        ]
        cuts.append(max(gaps)[1] if gaps else cuts[-1] + longest)
    return list(pairwise([*cuts, width]))


def _model_input(picture: Grey) -> tuple[npt.NDArray[np.float32], int, float]:
    import cv2

    height = len(picture)
    margin = max(3, height // 2)
    if picture.ndim == 2:
        rim = max(2, round(height * 0.25))
        grey = 255 - np.pad(picture, ((rim, rim), (margin, margin)))
        padded = np.dstack([grey] * 3)
    else:
        rim = max(1, round(height * 0.12))
        padded = np.pad(picture[..., ::-1], ((rim, rim), (margin, margin), (0, 0)), "edge")
    steps = max(2, round(padded.shape[1] * _MODEL_HEIGHT / len(padded) / _MODEL_STRIDE))
    size = (steps * _MODEL_STRIDE, _MODEL_HEIGHT)
    method = cv2.INTER_CUBIC if len(padded) < _MODEL_HEIGHT else cv2.INTER_AREA
    image = cv2.resize(padded, size, interpolation=method).astype(np.float32) / 127.5 - 1
    batch = np.ascontiguousarray(image.transpose(2, 0, 1)[np.newaxis], np.float32)
    return batch, margin, size[0] / padded.shape[1]


def _place(guesses: list[_Guess], strip: Strip) -> tuple[Letter, ...]:
    height, width = strip.picture.shape[:2]
    steps = [after.x - before.x for before, after in pairwise(guesses)]
    pitch = median(steps) if steps else height
    partings = _partings(guesses, strip, pitch)
    letters: list[Letter] = []
    for guess, (before_it, after_it) in zip(guesses, pairwise(partings), strict=True):
        apart = not letters or before_it[1] - before_it[0] > max(0.8 * height, 1.6 * pitch)
        left = min(max(0, before_it[1]), width - 1)
        right = max(left + 1, min(width, after_it[0]))
        word = guess.after_space or apart
        letters.append(Letter(guess.char, left, right, guess.confidence, word, apart))
    return tuple(letters)


def _partings(guesses: list[_Guess], strip: Strip, pitch: float) -> list[tuple[int, int]]:
    """The columns before, between and after the letters. The model's positions are only rough."""
    height, width = strip.picture.shape[:2]
    blanks = [(before.right, after.left) for before, after in pairwise(strip.cells)]
    if len(guesses) == len(strip.cells) and all(
        cell.left - 0.3 * height <= guess.x <= cell.right + 0.3 * height
        for guess, cell in zip(guesses, strip.cells, strict=True)
    ):
        return [(0, 0), *blanks, (width, width)]
    middles = [(left + right) / 2 for left, right in blanks]

    def blanks_within(start: float, end: float, least: float = 0) -> list[tuple[int, int]]:
        between = blanks[bisect(middles, start) : bisect(middles, end)]
        return [(left, right) for left, right in between if right - left >= least]

    # Ink that lies apart and was not read is an icon or a check box, and in no letter.
    space = height / 4
    leading, trailing = (
        blanks_within(0, guesses[0].x, space),
        blanks_within(guesses[-1].x, width, space),
    )
    partings = [leading[-1] if leading else (0, 0)]
    for before, after in pairwise(guesses):
        if (
            len(wide := blanks_within(before.x, after.x, space)) > 1
            and after.x - before.x > 3 * pitch
        ):
            partings.append((wide[0][0], wide[-1][1]))
        elif between := blanks_within(before.x, after.x):
            partings.append(max(between, key=lambda blank: blank[1] - blank[0]))
        else:
            middle = (before.x + after.x) / 2
            spare = max(0, (after.x - before.x - pitch) / 2) if after.after_space else 0
            partings.append((round(middle - spare), round(middle + spare)))
    return [*partings, trailing[0] if trailing else (width, width)]
