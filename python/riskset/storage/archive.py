"""The file of a saved fit: a ZIP archive of `fit.json` and one `.npy` file for each array."""

import json
import os
import pkgutil
import secrets
import shutil
import zipfile
import zlib
from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from riskset import models
from riskset.errors import RisksetError
from riskset.storage import format1
from riskset.storage.layout import UnknownKeyError
from riskset.storage.values import Encoder, decode
from riskset.support.arguments import check_choice
from riskset.support.public import public

FORMAT = "riskset fit"
VERSION = 2

_MANIFEST = "fit.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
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
    """A result whose folder in `riskset.models` has a `state.py`.

    That module gives the result's keys in `LAYOUTS`, and `without_patients(fit)` for `data=False`.
    A regression whose own fields hold no patient's value imports the latter from `storage.privacy`.
    """

    @abstractmethod
    def _without_rows(self) -> Self: ...

    @public
    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the fit to one file, for `rs.load`.

        Parameters
        ----------
        path : str or path-like
            A file in an existing folder. An ordinary, writable file of that name is replaced.
        data : bool, default True
            Whether to keep the patients' rows. Without them the fit keeps its default summary and
            predicts, from curves that are pooled over at least five patients' events.

        Notes
        -----
        With ``data=False``, predicted survival differs from the full fit's by about 0.003 on
        average with 150 events, and by less with more. Where few remain at risk, one patient's
        event moves the full curve by a large step, whose time the file must hide. There the two
        can differ by about that step: 0.05 for `coxph`, and 0.12 for `ehreg`, whose fastest-ageing
        subjects reach the sparse end of the baseline well within follow-up.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.save("lung.riskset", data=False)
        """
        check_choice("data", data, (True, False))
        target = _writable(Path(path))
        fit = self if data else _state_module(_model_of(self)).without_patients(self)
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


def _writable(path: Path) -> Path:
    """The resolved path. Renaming a draft onto it would replace even a device or a locked file."""
    target = path.resolve()
    if not target.parent.is_dir() or (path.exists() and not path.is_file()):
        raise RisksetError(
            f"Cannot save to {str(path)!r}: name an ordinary file in an existing folder."
        )
    # The mode is read as well because an administrator has access to every file.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise RisksetError(
            f"Cannot save to {str(path)!r}, which is read-only. Choose another name, or make the "
            "file writable."
        )
    return target


def _model_of(fit: Saveable) -> str:
    """The name of the folder that defines the fit."""
    return type(fit).__module__.split(".")[2]


def _state_module(model: str) -> ModuleType:
    """The `state.py` in that model's folder.

    The name comes from a file, so nothing is imported until it is known to name such a folder.
    """
    is_known = model in {module.name for module in pkgutil.iter_modules(models.__path__)}
    spec = find_spec(f"riskset.models.{model}") if is_known else None
    folder = (spec and spec.submodule_search_locations) or []
    if "state" not in {module.name for module in pkgutil.iter_modules(folder)}:
        raise UnknownKeyError(model)
    return import_module(f"riskset.models.{model}.state")


def _write(fit: Saveable, file: IO[bytes]) -> None:
    model, encoder = _model_of(fit), Encoder()
    layouts = _state_module(model).LAYOUTS
    (fitter,) = (name for name, layout in layouts.items() if layout.cls is type(fit))
    manifest = {"format": FORMAT, "version": VERSION, "model": model, "fitter": fitter}
    manifest["fit"] = encoder.encode(layouts[fitter].write(fit))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(encoder.arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _read(archive: zipfile.ZipFile) -> Any:
    @cache
    def array(number: int) -> NDArray[Any]:
        with archive.open(f"{number}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    # NumPy trusts an array's header and may stop short of the end, where the checksum is compared.
    if archive.testzip() is not None:
        raise ValueError("a wrong checksum")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError("another format")
    if manifest["version"] > VERSION:
        raise UnknownKeyError(f"format version {manifest['version']}")
    if manifest["version"] == 1:
        manifest = format1.convert(manifest, array)
    layouts = _state_module(manifest["model"]).LAYOUTS
    if manifest["fitter"] not in layouts:
        raise UnknownKeyError(manifest["fitter"])
    return layouts[manifest["fitter"]].read(decode(manifest["fit"], array))


@public
def load(path: str | os.PathLike[str]) -> Any:
    """The fit that `save` wrote to `path`.

    Parameters
    ----------
    path : str or path-like
        A file saved by this release or an earlier one. Opening it runs none of its content.

    Returns
    -------
    fit
        A result of the kind that was saved. A damaged, foreign or newer file raises `RisksetError`.

    Examples
    --------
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
        except UnknownKeyError as error:
            raise RisksetError(
                f"{str(path)!r} holds {error}, which this riskset does not know. It was saved by "
                "a newer release: upgrade riskset."
            ) from error
        except _DAMAGE as error:
            raise RisksetError(
                f"{str(path)!r} is not a fit written by save(), or it is truncated or damaged. "
                "Copy the file again, or save the fit anew."
            ) from error
