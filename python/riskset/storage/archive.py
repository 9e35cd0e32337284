"""The file of a saved fit: a ZIP archive of `fit.json` and one `.npy` file for each array."""

import json
import os
import secrets
import shutil
import zipfile
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from riskset.arguments import check_choice
from riskset.errors import RisksetError
from riskset.storage.records import Encoder, decode
from riskset.storage.schema import FORMAT, VERSION

_MANIFEST = "fit.json"
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class Saveable(ABC):
    @abstractmethod
    def _without_rows(self) -> Self: ...

    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the fit to one file, for `rs.load`. `data=False` leaves out the patients' rows.

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.save("lung.riskset", data=False)
        """
        check_choice("data", data, (True, False))
        fit, target = self if data else self._without_rows(), Path(path).resolve()
        if target.is_dir() or not target.parent.is_dir():
            raise RisksetError(f"Cannot save to {str(path)!r}: name a file in an existing folder.")
        draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                _write(fit, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _write(fit: Saveable, file: IO[bytes]) -> None:
    encoder = Encoder()
    manifest = {"format": FORMAT, "version": VERSION, "fit": encoder.encode(fit)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(encoder.arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _read(archive: zipfile.ZipFile) -> Saveable:
    @cache
    def array(number: int) -> NDArray[Any]:
        with archive.open(f"{number}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError("another format")
    if manifest["version"] > VERSION:
        raise RisksetError(
            f"{archive.filename!r} has format version {manifest['version']}, and this riskset "
            f"reads up to version {VERSION}. It was saved by a newer release: upgrade riskset."
        )
    fit = decode(manifest["fit"], array)
    if not isinstance(fit, Saveable):
        raise ValueError("no fit")
    return fit


def load(path: str | os.PathLike[str]) -> Any:
    """The fit that `save` wrote to `path`.

    >>> import riskset as rs
    >>> rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung")).save("lung.riskset")
    >>> rs.load("lung.riskset").coef.round(3).to_dict()
    {'sex': -0.531}
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except RisksetError:
            raise
        except _DAMAGE as error:
            raise RisksetError(
                f"{str(path)!r} is not a fit written by save(), or it is truncated or damaged. "
                "Copy the file again, or save the fit anew."
            ) from error
