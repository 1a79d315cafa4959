from skysweep.vision.triton_stages import RouterStage as TritonPythonModel  # noqa: F401
