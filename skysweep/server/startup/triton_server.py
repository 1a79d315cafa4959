"""A local Triton server, from NVIDIA's own wheel, with a Python environment of its own."""

import os
import platform
import shutil
import sys
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from pydantic import SecretStr

import skysweep
from skysweep.core.errors import ServiceError
from skysweep.core.membership import Member
from skysweep.core.process import Server, claim_port
from skysweep.core.programs import Download, install_conda, run_tool
from skysweep.core.settings.models import ModelSettings

_PYTHON = "3.12"
_PACKAGES = Path(f"lib/python{_PYTHON}/site-packages")
_SERVER = _PACKAGES / "pytriton/tritonserver"
# Triton gets the versions that we run, so that both profiles give the same scores.
_OPENVINO, _OPENCV = version("openvino"), version("opencv-python-headless")
_HAS_GPU = Path("/proc/driver/nvidia/version").exists()
# Frames pass between the stages in shared memory, which the backend lets every user read, whatever the umask.
# Each stage's Python runs this as it starts, before the first frame.
_CLOSE_SHARED_MEMORY = """\
import os

with open("/proc/self/maps", errors="replace") as maps:
    for path in {line.split()[-1] for line in maps if " /dev/shm/triton_" in line}:
        os.chmod(path, 0o600)
"""


def _install(folder: Path) -> None:
    libc, libc_version = platform.libc_ver()
    if sys.platform != "linux" or libc != "glibc" or tuple(map(int, libc_version.split("."))) < (2, 35):
        raise ServiceError("it needs Linux with glibc 2.35; elsewhere, set models.triton_address")
    install_conda([f"python {_PYTHON}.*", "pip >=26.2.1,<27"], folder)
    pip: list[str | Path] = [folder / "bin/python3", "-I", "-m", "pip", "install", "--quiet", "--no-deps"]
    # With NumPy 2, this server's Python backend returns empty tensors and no error. OpenCV's wheel asks
    # for NumPy 2 but runs on either.
    packages = ["numpy==1.26.4", f"opencv-python-headless=={_OPENCV}", f"openvino=={_OPENVINO}"]
    run_tool([*pip, "nvidia-pytriton==0.7.0", *packages])
    if _HAS_GPU:  # These are installed with their dependencies, which hold CUDA's libraries.
        run_tool([*pip[:-1], packages[0], "onnx>=1.20,<2", "onnxruntime-gpu[cuda,cudnn]>=1.24.1,<2"])
    server = folder / _SERVER
    shutil.copy(
        server / f"python_backend_stubs/{_PYTHON}/triton_python_backend_stub", server / "backends/python"
    )
    # Only libpython goes on the library path: the environment's other libraries would shadow the server's.
    (folder / "libpython").mkdir()
    (folder / f"libpython/libpython{_PYTHON}.so.1.0").symlink_to(f"../lib/libpython{_PYTHON}.so.1.0")


TRITON = Download(
    "Triton", f"triton-2.51-openvino-{_OPENVINO}-opencv-{_OPENCV}{'-cuda' * _HAS_GPU}", _install
)


def local_triton(
    data_dir: Path, cache_dir: Path, models: ModelSettings, member: Member
) -> tuple[Server, ModelSettings]:
    """The server, not yet started, and the settings that reach it. It serves only `member`'s cluster."""
    from skysweep.vision.routing import Router
    from skysweep.vision.triton import TritonEnsemble

    router = Router.for_detector(models.folder, models.enhancement, models.edge_filter)
    names = ["skysweep", *(f"enhancer_{each}" for each in router.enhancers)]
    if (opinion := models.opinion_folder(cache_dir)) and opinion.is_dir():  # A cluster's node may lack it.
        names.append("second_opinion")
    host = member.host
    prefix, folder, port = TRITON.fetch(cache_dir), data_dir / "triton", claim_port(host=host)
    # The backend takes its packages from the `python3` on PATH. This one adds a link to Skysweep alone,
    # whose neighbours are built for another Python and NumPy.
    venv = folder / "python"
    run_tool(
        [prefix / "bin/python3", "-Im", "venv", "--clear", "--without-pip", "--system-site-packages", venv]
    )
    (venv / _PACKAGES / "skysweep").symlink_to(Path(skysweep.__file__).parent)
    (venv / _PACKAGES / "sitecustomize.py").write_text(_CLOSE_SHARED_MEMORY)
    tls, client = member.write_tls(folder / "tls"), member.identity()
    command: list[str | Path] = [
        prefix / _SERVER / "bin/tritonserver",
        f"--model-repository={files('skysweep.triton_models')}",
        f"--backend-directory={prefix / _SERVER / 'backends'}",
        "--backend-config=python,shm-default-byte-size=1048576",
        "--model-control-mode=explicit",
        *(f"--load-model={name}" for name in names),
        # Clients may not load or unload models, nor reach shared memory: no gRPC header can have this name.
        "--grpc-restricted-protocol=model-repository,shared-memory,trace,logging:@=nobody",
        f"--grpc-address={host}",
        f"--grpc-port={port}",
        "--grpc-use-ssl-mutual=true",
        f"--grpc-root-cert={tls.authority}",
        f"--grpc-server-cert={tls.certificate}",
        f"--grpc-server-key={tls.key}",
        "--allow-http=false",
        "--allow-metrics=false",
        "--exit-timeout-secs=3",
    ]
    environment = {
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
        # The backend starts Python through bash, which over SSH would read ~/.bashrc and change PATH.
        "SHLVL": "2",
        "LD_LIBRARY_PATH": str(prefix / "libpython"),
        "SKYSWEEP_MODELS__FOLDER": str(models.folder.absolute()) if models.folder else "",
        "SKYSWEEP_MODELS__ENHANCEMENT": router.enhancement,
        "SKYSWEEP_MODELS__EDGE_FILTER": str(router.edge_filter),
        "SKYSWEEP_MODELS__SECOND_OPINION": str(opinion or ""),
        "SKYSWEEP_MODELS__PRECISION": models.precision,
    }
    reach = {
        "triton_address": f"{host}:{port}",
        "triton_tls": None,
        "triton_ca": member.authority.certificate_pem,
        "triton_certificate": client.certificate_pem,
        "triton_key": SecretStr(client.key_pem),
    }
    models = models.model_copy(update=reach)

    def is_ready() -> bool:
        with suppress(ServiceError):
            TritonEnsemble(models).check()
            return True
        return False

    return Server("Triton", command, data_dir / "logs/triton.log", is_ready, folder, environment), models
