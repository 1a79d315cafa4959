from skysweep.vision.triton_stages import OpinionStage as TritonPythonModel  # noqa: F401
