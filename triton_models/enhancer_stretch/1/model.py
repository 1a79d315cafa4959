from skysweep.vision.triton_stages import EnhancerStage as TritonPythonModel  # noqa: F401
