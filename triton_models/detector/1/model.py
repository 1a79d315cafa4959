from skysweep.vision.triton_stages import DetectorStage as TritonPythonModel  # noqa: F401
